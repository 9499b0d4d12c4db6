from mr_tbp.models.ratings.model import Ratings

__all__ = ["Ratings"]
