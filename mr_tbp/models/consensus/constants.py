"""Every constant that shapes an answer of `consensus`.

`python -m benchmarks.consensus constants FOLDER` tests those that real sets can tell apart, and scores
the choice on sets that had no part in it. The others answer to the crowds in tests/hard_crowds.py.
"""

# Workers, (5) and (6). Each is a prior count of claims, so a larger one keeps workers nearer the crowd.
ABILITY_CLAIMS = 4.0  # Right and wrong ones: about four mistakes must happen before they say much.
HABIT_CLAIMS = 2.5  # Of one label, whatever the truth. Habits differ more between people than ability.
QUIRK_CLAIMS = 5.0  # In one cell of the matrix, which has the least evidence.
MOST_CAUTION = 10.0  # The most by which ABILITY_CLAIMS grows where the workers seem all alike.
LURE_CLAIMS = 5.0  # Few, as a member of a league follows it on every task.
LURE_PULL = 0.05  # Further prior claims per claim, as claims alone hardly tell the lure from the truth.
MIX_CLAIMS = 2.0  # The least that the crowd's mix of classes weighs in a worker's.
MIX_CAUTION = 0.25  # Of the measured prior count, as habits absorb part of the spread of mixes.

# The crowd, (7).
CROWD_CLAIMS = 40.0  # The most that one worker weighs in the crowd's tables, however busy.
CROWD_CELL_CLAIMS = 10.0  # As QUIRK_CLAIMS. With fewer, a task of a small file would vouch for itself.
START_ACCURACY = 0.7  # Of a crowd of which nothing is known.
START_CLAIMS = 4.0  # What that weighs in each class. A rare one is not as easy as the common ones suggest.
LEAD = 1.5  # A class's own label leads the others by this factor, or a rare class would copy a common one.
START_LURE = 0.1
MOST_LURE = 0.25  # Of the crowd's claims. Beyond it the lure and the truth could change places.
LURE_DECAY = 0.02  # Per round, so that a lure which the claims do not ask for soon fades.
START_CORRELATION, START_PAIRS = 0.08, 20.0  # Typical of real crowds, and worth this many pairs of claims.
START_SHARPNESS = 3  # The first posterior is the votes to this power. Plain shares blur teams' mixes.

# Workers who err together, (1) and (2).
LEAST_LIKENESS = 0.2  # Real pairs are often a little alike. The lure and the temperature allow for that.
LIKENESS_SIGMAS = 4.0  # Standard errors. Among 30,000 pairs one passes by chance.
ORDINARY_LIKENESS = 0.1  # Pairs more alike than this have less say in the workers' reliabilities.
TWINS = 0.2  # Pairs who differ less than this share of the usual cannot vouch for each other's reliability.
LEAST_SIGNAL = 0.03  # If all the others correlate less, those who agree are simply the ones who try.
LEAST_UNGROUPED = 0.3  # With fewer of the claims outside all groups, nothing shows who is independent,
USUAL_MISFIT = 0.03  # so the misfit is taken to be that of a panel of language models.
LEAGUE_CLAIMS = 0.2  # A sparse league needs this share of the claims to capture the truths.
LEAGUE_SIGMAS = 2.5  # Standard errors by which the other workers must agree beyond chance. It is one test.
LEAGUE_AGREEMENT = 0.75  # Its members correlate at least so much,
LEAGUE_LINK = 0.4  # and with the others by under this share of what independent workers would.

# The answer, (8) and (9).
VOTE_POWER = 2.0  # Learned classes can drift from what their labels mean, and the vote cannot.
RARE_FLOOR = 0.08  # Spread over the classes and added to the prior, so that a rare one keeps its recall.
COPY_LIKENESS = 0.9  # Workers this alike are copies. Those less so might just be better than the rest.
DISTRUST = 2000.0  # Large, as following the wrong one of two camps loses far more than the right one wins.
LEAST_TRUST = 0.02  # Below this the vote alone decides, and a tie is reported as one.
CHANCE_CORRELATION = 0.015  # Independent simulated workers show up to this much, and real crowds more.
MISFIT = 10.0  # The misfit of (1) is weighed up, as only what passes a test of significance is counted.
BASE_HEAT = 2.2  # The squared temperature of independent claims, as the vote counts them a second time.
SHARED_HEAT = 33.0  # What each further claim adds to it, per unit of correlation.
SPLIT_DOUBT = 0.12  # So that an even split between two labels is never over 94% sure.
THIN_DOUBT = 1.0  # With few tasks to a class, each task vouches for the parameters that judge it.
MOST_DOUBT = 0.8
UNCLAIMED_MARGIN = 0.05  # In log odds: how far a label that nobody gave stays behind one that was given.

# A classifier, (3).
PRIOR_FLOOR = 0.01  # Spread evenly over the classes, so that a probability of 0 rules nothing out.
MOST_PRIOR_WEIGHT = 3.0

# Gold, (10) and (11): prior standard deviations of the corrections.
GOLD_SCORE_SD = 0.4  # Of the weight on the model's own log odds, and on the classifier's.
GOLD_VOTE_SD = 0.5  # Of the weight on the vote's shares.
GOLD_SDS = (0.1, 0.3, 1.0, 3.0)  # Of the map's cells and the workers' weights, averaged by their evidence.
GOLD_HEAT_SD = 0.7  # Of the log of the last temperature.
