"""Reads the sm_90 machine code of Throng's kernels. It needs no GPU.

Install .ci/requirements.txt, and give the folder in which the test `every_kernel_compiles` left
the kernels' source, through THRONG_KERNELS. The script compares f32 gravity with the hand-written
baseline, and fails if its inner loop has over 10% more instructions a pair, or if it spills.
"""

import argparse
import ctypes
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import nvidia

NVIDIA = Path(next(iter(nvidia.__path__)))


@dataclass
class Kernel:
    """What one thread uses. The stack is local memory: spills, and arrays indexed at run time."""

    registers: int
    spilled_bytes: int
    stack_bytes: int
    listing: str


def run(tool: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    program = next(NVIDIA.glob(f"*/bin/{tool}"))
    return subprocess.run([program, *arguments], check=True, capture_output=True, text=True)


def ptx(source: Path, *flags: str) -> bytes:
    """Compiles with NVRTC, as happens at run time."""
    nvrtc = ctypes.CDLL(str(next(NVIDIA.glob("cuda_nvrtc/lib/libnvrtc.so*"))))
    includes = [f"-I{NVIDIA / part / 'include'}" for part in ("cuda_runtime", "cuda_nvcc")]
    options = [option.encode() for option in ("--gpu-architecture=sm_90", *includes, *flags)]
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), None, 0, None, None)
    failed = nvrtc.nvrtcCompileProgram(
        program, len(options), (ctypes.c_char_p * len(options))(*options)
    )
    result = "ProgramLog" if failed else "PTX"
    nvrtc[f"nvrtcGet{result}Size"](program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    nvrtc[f"nvrtcGet{result}"](program, text)
    if failed:
        sys.exit(f"{source} does not compile:\n{text.value.decode()}")
    return text.value


def assemble(code: bytes) -> Kernel:
    with tempfile.TemporaryDirectory() as folder:
        text, binary = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        text.write_bytes(code)
        usage = run("ptxas", "-arch=sm_90", "-v", text, "-o", binary).stderr
        listing = run("nvdisasm", "-c", binary).stdout

    def total(what: str) -> int:
        """ptxas has a line for the kernel, and one for each function that it calls."""
        numbers = re.findall(rf"(\d+) {what}", usage)
        if not numbers:
            sys.exit(f"ptxas did not report the {what}:\n{usage}")
        return sum(map(int, numbers))

    spilled, stack = total("bytes spill stores"), total("bytes stack frame")
    return Kernel(total("registers"), spilled, stack, listing)


def inner_loop(listing: str) -> tuple[float, int]:
    """The instructions a pair, and the pairs a round, of gravity's best loop."""
    # A loop ends in a branch back to its label, and each pair takes one reciprocal root.
    labels: dict[str, int] = {}
    instructions: list[str] = []
    loops: list[tuple[float, int]] = []
    for line in listing.splitlines():
        if label := re.match(r"(\.L_\w+):", line):
            labels[label[1]] = len(instructions)
        elif re.match(r"\s*/\*[0-9a-f]+\*/", line):
            instructions.append(line)
            branch = re.search(r"BRA.*\((\.L_\w+)\)", line)
            if branch and branch[1] in labels:
                body = instructions[labels[branch[1]] :]
                pairs = sum("MUFU.RSQ" in instruction for instruction in body)
                if pairs and sum("BRA" in instruction for instruction in body) == 1:
                    loops.append((len(body) / pairs, pairs))
    # Throng has a second, slower loop for the few tiles that are ragged or hold a group's targets.
    return min(loops)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare_gravity(folder: Path) -> None:
    ours = assemble(ptx(folder / "gravity-f32.cu"))
    baseline = assemble(ptx(Path(__file__).with_name("baseline.cu"), "--use_fast_math"))
    row("Kernel", "Instructions a pair", "Pairs a round", "Registers", "Spilled bytes")
    row(*["---"] * 5)
    for name, kernel in [("Generated", ours), ("Hand-written", baseline)]:
        length, pairs = inner_loop(kernel.listing)
        row(name, f"{length:.2f}", pairs, kernel.registers, kernel.spilled_bytes)
    if ours.spilled_bytes or inner_loop(ours.listing)[0] > 1.1 * inner_loop(baseline.listing)[0]:
        sys.exit("the generated kernel spills, or is more than 10% longer than the baseline")


def tabulate(folder: Path) -> None:
    """Prints what each kernel uses, and leaves its machine code beside its source."""
    print()
    row("Kernel, in f32 / f64", "Registers", "Spilled bytes", "Stack bytes")
    row(*["---"] * 4)
    for name in sorted(path.name.removesuffix("-f32.cu") for path in folder.glob("*-f32.cu")):
        figures = []
        for precision in "f32", "f64":
            source = folder / f"{name}-{precision}.cu"
            kernel = assemble(ptx(source))
            source.with_suffix(".sass").write_text(kernel.listing)
            figures.append((kernel.registers, kernel.spilled_bytes, kernel.stack_bytes))
        row(name, *(f"{single} / {double}" for single, double in zip(*figures)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--all",
        action="store_true",
        help="also print every kernel's registers, spills and stack, and write NAME.sass for each",
    )
    options = parser.parse_args()
    if not (options.folder / "gravity-f32.cu").exists():
        parser.error(f"{options.folder} has no gravity-f32.cu")
    compare_gravity(options.folder)
    if options.all:
        tabulate(options.folder)


if __name__ == "__main__":
    main()
