"""The table of scenarios."""

from fairlap.cold.scenario import COLD
from fairlap.energy.scenario import ENERGY
from fairlap.generation.scenario import GENERATION
from fairlap.inference.scenario import WARM
from fairlap.layers.scenario import LAYERS
from fairlap.paced.scenario import PACED
from fairlap.perplexity.scenario import TEXT_QUALITY
from fairlap.profiling.scenario import TRACE
from fairlap.quality.scenario import QUALITY
from fairlap.sustained.scenario import SUSTAINED

# Those that make subjects come first, since the others work on them. A document has their sections in reverse order,
# so that what was asked for specially comes before what every run has.
SCENARIOS = [WARM, GENERATION, PACED, SUSTAINED, COLD, ENERGY, LAYERS, TRACE, QUALITY, TEXT_QUALITY]
