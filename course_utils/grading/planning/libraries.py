"""What we know about common libraries. Of any other module we assume the worst."""

import re

# Beyond the random generators, only the calls that are named below leave anything behind in these.
_KNOWN = re.compile(
    r"IPython|course_utils|jax|matplotlib|mpl_toolkits|numpy|numpyro|pandas|scipy|seaborn|sklearn"
    r"|torch|tqdm|__future__|abc|array|bisect|cmath|collections|contextlib|copy|dataclasses"
    r"|datetime|enum|fractions|functools|hashlib|heapq|itertools|json|math|numbers|operator|pprint"
    r"|random|re|statistics|string|struct|textwrap|time|types|typing|warnings|zlib"
)
_OF_THE_MACHINE = re.compile(
    r"(open|setattr|delattr|__import__)$"
    r"|(matplotlib(\.pyplot)?|numpy|pandas|torch)$"  # passed about, it may be altered unseen
    r"|\w+\..*\b(rcParams|options|memmap|open_memmap)\b"
)
_SETS_A_LIBRARY = re.compile(
    r"(re)?set(?!diff|xor|p$)\w*|use\w*|(en|dis)able(?!_grad$)\w*|register\w*|update|clear\w*"
    r"|\w*filter(warnings)?|config\w*|rc|rcdefaults|rc_file\w*|xkcd"
)
_WRITES_A_FILE = re.compile(
    r"\w*(save|write|export|dump(?!s))\w*|tofile|mkdir|touch|print_\w+"
    r"|to_(csv|json|pickle|parquet|feather|excel|hdf|sql|stata|xml|html|latex|string|markdown)"
)
_CANNOT_BE_FOLLOWED = re.compile(
    r"(exec|eval|globals|vars|locals|dir|get_ipython|In|Out|_{1,3}|_i{1,3}|_i?\d+|_[io]h)$"
    r"|(__main__|gc|doctest|timeit|cProfile|patsy|statsmodels|numexpr|duckdb|unittest\.main"
    r"|sys\.modules|sys\._getframe|IPython\.get_ipython|inspect\.(stack|currentframe)"
    r"|course_utils\.checks\.check(_hidden)?"
    r"|matplotlib\.(use|interactive|pyplot\.(switch_backend|ioff)))\b"
)
_GIVES_A_NUMBER = re.compile(r"(math|numpy)\.(sqrt|log|log2|log10|exp|pi|e|inf)|float|int")
SEEDS = {"random.seed": "random", "numpy.random.seed": "numpy", "torch.manual_seed": "torch"}


def is_known(module: str) -> bool:
    return bool(_KNOWN.fullmatch(module.partition(".")[0]))


def is_of_the_machine(name: str) -> bool:
    """To use it at all may change files, the process or the notebook's names."""
    return bool(_OF_THE_MACHINE.match(name))


def sets_a_library(function: str) -> bool:
    return bool(_SETS_A_LIBRARY.fullmatch(function))


def writes_a_file(function: str) -> bool:
    return bool(_WRITES_A_FILE.fullmatch(function))


def cannot_be_followed(name: str) -> bool:
    """It can reach variables that the code does not name, or keeps figures open between cells."""
    return bool(_CANNOT_BE_FOLLOWED.match(name))


def method_looks_up_by_text(method: str, imported: list[str]) -> bool:
    """As in `table.query("size > @limit")`."""
    return method in ("query", "eval") and any(name.startswith("pandas") for name in imported)


def gives_a_number(name: str) -> bool:
    return bool(_GIVES_A_NUMBER.fullmatch(name))


def gives_a_device(name: str) -> bool:
    return name in ("torch.device", "course_utils.lab.flow_training.best_device")
