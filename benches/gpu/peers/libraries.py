"""Gives PyTorch and JAX one interface, so that each job is written once."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

# An array on the device, of either library.
Array = Any
State = tuple[Array, ...]
# Takes a state and the arrays that do not change, and gives the next state.
Step = Callable[[State, State], State]


class Absent(Exception):
    """The library is not installed, or sees no GPU."""


class Library(ABC):
    """`xp` is the module of array functions, of which the jobs use those that both spell alike."""

    xp: Any
    description: str

    @abstractmethod
    def upload(self, values: Any) -> Array: ...

    @abstractmethod
    def download(self, array: Array) -> Any: ...

    @abstractmethod
    def wait(self, result: Any) -> None:
        """Returns once the device has computed `result`."""

    @abstractmethod
    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]: ...

    @abstractmethod
    def loop(
        self, step: Step, start: State, fixed: State, rounds: int, fused: int
    ) -> Callable[[], State]:
        """Prepares `rounds` steps from `start`, of which `fused` at a time are compiled as one."""

    @abstractmethod
    def uniform(self, seed: Array, shape: tuple[int, ...]) -> Array:
        """f32 numbers in [0, 1). Each call needs a seed of its own."""

    @abstractmethod
    def permutation(self, seed: Array, count: int) -> Array: ...

    @abstractmethod
    def smallest(self, rows: Array, k: int) -> tuple[Array, Array]:
        """The `k` least values of each row in ascending order, and their columns."""

    @abstractmethod
    def cast(self, array: Array, dtype: str) -> Array: ...

    @abstractmethod
    def rsqrt(self, array: Array) -> Array: ...


class Torch(Library):
    def __init__(self, on_cpu: bool, memory_share: float) -> None:
        import torch

        self.xp, self.device = torch, "cpu" if on_cpu else "cuda"
        if not on_cpu:
            if not torch.cuda.is_available():
                raise Absent(f"version {torch.__version__} sees no GPU")
            torch.cuda.set_per_process_memory_fraction(memory_share)
        place = "the CPU" if on_cpu else torch.cuda.get_device_name()
        self.description = f"version {torch.__version__} on {place}"

    def upload(self, values: Any) -> Array:
        return self.xp.tensor(values, device=self.device).contiguous()

    def download(self, array: Array) -> Any:
        return array.cpu().numpy()

    def wait(self, result: Any) -> None:
        if self.device == "cuda":
            self.xp.cuda.synchronize()

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        # With `fullgraph`, code that cannot be compiled is an error rather than a slow peer.
        return self.xp.compile(function, fullgraph=True, dynamic=False)  # type: ignore[no-any-return]

    def loop(
        self, step: Step, start: State, fixed: State, rounds: int, fused: int
    ) -> Callable[[], State]:
        assert rounds % fused == 0

        @self.compile
        def several(state: State, fixed: State) -> State:
            for _ in range(fused):
                state = step(state, fixed)
            return state

        def run() -> State:
            state = start
            for _ in range(rounds // fused):
                state = several(state, fixed)
            return state

        if self.device == "cpu":
            return run
        # A CUDA graph takes Python out of the loop. Compiling and tuning must come before capture.
        run()
        graph = self.xp.cuda.CUDAGraph()
        with self.xp.cuda.graph(graph):
            end = run()

        # The graph holds only the inputs' addresses, so `inputs` keeps them alive.
        def replay(inputs: object = run) -> State:
            graph.replay()
            return end

        return replay

    def uniform(self, seed: Array, shape: tuple[int, ...]) -> Array:
        return self.xp.rand(shape, device=self.device)

    def permutation(self, seed: Array, count: int) -> Array:
        return self.xp.randperm(count, device=self.device)

    def smallest(self, rows: Array, k: int) -> tuple[Array, Array]:
        values, columns = self.xp.topk(rows, k, largest=False)
        return values, columns

    def cast(self, array: Array, dtype: str) -> Array:
        return array.to(getattr(self.xp, dtype))

    def rsqrt(self, array: Array) -> Array:
        return array.rsqrt()


class Jax(Library):
    jax: Any

    def __init__(self, on_cpu: bool, memory_share: float) -> None:
        # By default JAX takes most of the card's memory at once, and PyTorch is open beside it.
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(memory_share)
        if on_cpu:
            os.environ["JAX_PLATFORMS"] = "cpu"
        import jax

        self.jax, self.xp = jax, jax.numpy
        if not on_cpu and jax.default_backend() != "gpu":
            raise Absent(f"version {jax.__version__} sees no GPU")
        # Otherwise f64 would become f32, and products of f32 matrices would be rounded to TF32.
        self.jax.config.update("jax_enable_x64", True)
        self.jax.config.update("jax_default_matmul_precision", "highest")
        place = "the CPU" if on_cpu else jax.devices()[0].device_kind
        self.description = f"version {jax.__version__} on {place}"

    def upload(self, values: Any) -> Array:
        return self.xp.asarray(values)

    def download(self, array: Array) -> Any:
        return self.jax.device_get(array)

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return self.jax.jit(function)  # type: ignore[no-any-return]

    def loop(
        self, step: Step, start: State, fixed: State, rounds: int, fused: int
    ) -> Callable[[], State]:
        @self.compile
        def run(start: State, fixed: State) -> Any:
            repeat = self.jax.lax.fori_loop
            return repeat(0, rounds, lambda _, state: step(state, fixed), start, unroll=fused)

        return lambda: run(start, fixed)

    def uniform(self, seed: Array, shape: tuple[int, ...]) -> Array:
        return self.jax.random.uniform(self.jax.random.key(seed), shape, "float32")

    def permutation(self, seed: Array, count: int) -> Array:
        rows = self.xp.arange(count, dtype="int32")
        return self.jax.random.permutation(self.jax.random.key(seed), rows)

    def smallest(self, rows: Array, k: int) -> tuple[Array, Array]:
        values, columns = self.jax.lax.top_k(-rows, k)
        return -values, columns

    def cast(self, array: Array, dtype: str) -> Array:
        return array.astype(dtype)

    def rsqrt(self, array: Array) -> Array:
        return self.jax.lax.rsqrt(array)


def open_library(name: str, on_cpu: bool, memory_share: float) -> Library:
    if find_spec({"PyTorch": "torch", "JAX": "jax"}[name]) is None:
        raise Absent("not installed")
    return Torch(on_cpu, memory_share) if name == "PyTorch" else Jax(on_cpu, memory_share)
