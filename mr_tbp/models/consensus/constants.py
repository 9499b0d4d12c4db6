"""Every constant that shapes an answer of `consensus`.

`python -m benchmarks.consensus constants FOLDER` tests those that real sets can tell apart, and scores
the choice on sets that had no part in it. The others are checked on the crowds in tests/hard_crowds.py.
"""

# Workers, (5) and (6). Each is a prior count of claims, so a larger one keeps workers nearer the crowd.
ABILITY_CLAIMS = 4.0  # For how often a worker is right.
HABIT_CLAIMS = 2.5  # For how often they give one label, whatever the truth. People differ most in this.
QUIRK_CLAIMS = 5.0  # For one cell of their matrix, which has the least evidence.
MOST_CAUTION = 10.0  # The largest factor on ABILITY_CLAIMS, for workers who seem equally good.
LURE_CLAIMS = 5.0  # For how often they follow the lure. It is small, as a league follows it on every task.
LURE_PULL = 0.05  # Further prior claims per claim, as claims alone hardly tell the lure from the truth.
MIX_CLAIMS = 2.0  # The least that the crowd's mix of classes weighs in a worker's.
MIX_CAUTION = 0.25  # A factor on the measured prior count of mixes, as habits hide part of their spread.

# The crowd, (7).
CROWD_CLAIMS = 40.0  # The most that one worker weighs in the crowd's tables, however busy.
CROWD_CELL_CLAIMS = 10.0  # The prior count of a cell. With fewer, the crowd's matrix overfits small files.
START_ACCURACY = 0.7  # Of a crowd of which nothing is known.
START_CLAIMS = 4.0  # Its prior count in each class, so that a rare class is not assumed to be easy.
LEAD = 1.5  # A class's own label is at least this much likelier than any other, so classes stay distinct.
START_LURE = 0.1  # The share of claims that follow the lure, before the first round.
MOST_LURE = 0.25  # Above this share the lure and the truth could change places.
LURE_DECAY = 0.02  # The share shrinks by this each round, so it soon fades if the claims do not support it.
START_CORRELATION, START_PAIRS = 0.08, 20.0  # Typical of real crowds, and worth this many pairs of claims.
START_SHARPNESS = 3  # The first posterior is the votes to this power. Plain shares blur teams' mixes.

# Workers who err together, (1) and (2).
LEAST_LIKENESS = 0.2  # Real pairs are often a little alike. The lure and the temperature allow for that.
LIKENESS_SIGMAS = 4.0  # Standard errors. Among 30,000 pairs one passes by chance.
ORDINARY_LIKENESS = 0.1  # Pairs more alike than this weigh less in the fit of the workers' reliabilities.
TWINS = 0.2  # So do pairs who disagree less than this share of the usual rate.
LEAST_SIGNAL = 0.03  # If the other workers correlate less, they guess, and a group is just those who try.
LEAST_UNGROUPED = 0.3  # With a smaller share of claims outside all groups, the misfit cannot be measured.
USUAL_MISFIT = 0.03  # It is then taken to be this, as in a panel of language models.
LEAGUE_CLAIMS = 0.2  # A sparse league needs this share of the claims to capture the truths.
LEAGUE_SIGMAS = 2.5  # Standard errors by which the workers outside it must pass LEAST_SIGNAL.
LEAGUE_AGREEMENT = 0.75  # The least correlation between its members.
LEAGUE_LINK = 0.4  # The most between them and the others, as a share of what independent workers would have.

# The answer, (8) and (9).
VOTE_POWER = 2.0  # The vote's weight. Learned classes can drift from what their labels mean, and it cannot.
RARE_FLOOR = 0.08  # Spread over the classes and added to the prior, so that a rare one keeps its recall.
COPY_LIKENESS = 0.9  # Workers this alike are copies. Those less so might just be better than the rest.
DISTRUST = 2000.0  # Large, as following the wrong one of two camps loses far more than the right one wins.
LEAST_TRUST = 0.02  # Below this the vote alone decides, and a tie is reported as one.
CHANCE_CORRELATION = 0.015  # Independent simulated workers show up to this much, and real crowds more.
MISFIT = 10.0  # The weight of the misfit of (1). It is large, as only the significant part is counted.
BASE_HEAT = 2.2  # The squared temperature of independent claims, as the vote counts them a second time.
SHARED_HEAT = 33.0  # What each further worker adds to it, per unit of correlation.
SPLIT_DOUBT = 0.12  # The doubt of an even split, which between two labels is thus never over 94% sure.
THIN_DOUBT = 1.0  # More doubt where a class has few tasks, as the parameters then overfit them.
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
