"""Running code that was written for a GPU on the CPU. It is slower, so it is off until needed."""

import contextlib
import re
import time
from types import SimpleNamespace
from typing import Any

_DEVICE = re.compile(r"(cuda|mps)(:\d+)?")
_IDLE = "synchronize empty_cache set_device reset_peak_memory_stats reset_max_memory_allocated"
_ZERO = """current_device memory_allocated max_memory_allocated memory_reserved max_memory_reserved
current_allocated_memory"""


def fake_for_jax(jax: Any) -> None:
    devices = jax.devices
    jax.devices = lambda backend=None: devices()


def fake_for_torch(torch: Any) -> None:
    def on_cpu(value: Any) -> Any:
        if isinstance(value, torch.device) and value.type in ("cuda", "mps"):
            return torch.device("cpu")
        if isinstance(value, str) and _DEVICE.fullmatch(value):
            return "cpu"
        return value.replace("torch.cuda.", "torch.") if isinstance(value, str) else value

    class OnCpu(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, function: Any, _: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
                return args[0]
            if function in (torch.Tensor.to, torch._C._nn._parse_to, torch.device):
                args = ["cpu" if type(arg) is int else arg for arg in args[:2]] + list(args[2:])
                args = args[:1] if function is torch.device else args
            options = {name: on_cpu(value) for name, value in (kwargs or {}).items()}
            if isinstance(options.get("device"), int):
                options["device"] = "cpu"
            options.pop("pin_memory", None)
            return function(*map(on_cpu, args), **options)

    class Generator(torch.Generator):
        def __new__(cls, device: Any = "cpu") -> Any:
            return super().__new__(cls, "cpu")

    OnCpu().__enter__()
    torch.Generator = Generator
    torch.serialization.register_package(0, lambda storage: None, lambda storage, place: storage)
    for backend in (torch.cuda, torch.mps):
        vars(backend).update(dict.fromkeys(_IDLE.split(), lambda *args, **kwargs: None))
        vars(backend).update(dict.fromkeys(_ZERO.split(), lambda *args, **kwargs: 0))
    torch.mps.manual_seed = lambda seed: None
    for kind in ("Float", "Double", "Half", "Long", "Int", "Byte", "Bool"):
        setattr(torch.cuda, f"{kind}Tensor", getattr(torch, f"{kind}Tensor"))
    properties = SimpleNamespace(name="CPU", total_memory=0, major=0, minor=0)
    torch.cuda.get_device_name = lambda device=None: properties.name
    torch.cuda.get_device_properties = lambda device=None: properties
    torch.cuda.device = lambda device: contextlib.nullcontext()
    torch.cuda.Event = _Event
    torch.cuda.memory_summary = lambda *args, **kwargs: ""


class _Event:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._moment = 0.0

    def record(self, stream: Any = None) -> None:
        self._moment = time.perf_counter()

    def synchronize(self) -> None: ...

    def elapsed_time(self, end: "_Event") -> float:
        return 1000 * (end._moment - self._moment)
