"""The online engine: claims wait in `open_tasks`, closed tasks go to `ledger`, and `learner` fits them."""
