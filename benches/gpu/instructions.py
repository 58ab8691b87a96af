"""Compares the machine code of Throng's gravity kernel for sm_90 with the hand-written baseline's.

It needs no GPU. Give it the folder in which the test `every_kernel_compiles` left the kernels'
source, through THRONG_KERNELS, and install .ci/requirements.txt. It fails if the generated inner
loop has over 10% more instructions a pair than the baseline's, or if it spills.
"""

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
class Counts:
    instructions_a_pair: float
    pairs_a_round: int
    registers: int
    spilled_bytes: int


def tool(name: str) -> Path:
    return next(NVIDIA.glob(f"*/bin/{name}"))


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


def count(code: bytes) -> Counts:
    with tempfile.TemporaryDirectory() as folder:
        text, binary = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        text.write_bytes(code)
        assemble = [tool("ptxas"), "-arch=sm_90", "-v", text, "-o", binary]
        usage = subprocess.run(assemble, check=True, capture_output=True, text=True).stderr
        show = [tool("nvdisasm"), "-c", binary]
        listing = subprocess.run(show, check=True, capture_output=True, text=True).stdout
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
    return Counts(
        *min(loops),
        registers=int(re.findall(r"(\d+) registers", usage)[0]),
        spilled_bytes=sum(map(int, re.findall(r"(\d+) bytes spill stores", usage))),
    )


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    ours = count(ptx(Path(sys.argv[1], "gravity-f32.cu")))
    baseline = count(ptx(Path(__file__).with_name("baseline.cu"), "--use_fast_math"))
    print("| Kernel | Instructions a pair | Pairs a round | Registers | Spilled bytes |")
    print("|---|---|---|---|---|")
    for name, it in [("Generated", ours), ("Hand-written", baseline)]:
        cells = [f"{it.instructions_a_pair:.2f}", it.pairs_a_round, it.registers, it.spilled_bytes]
        print("|", " | ".join(map(str, [name, *cells])), "|")
    if ours.spilled_bytes or ours.instructions_a_pair > 1.1 * baseline.instructions_a_pair:
        sys.exit("the generated kernel spills, or is more than 10% longer than the baseline")


if __name__ == "__main__":
    main()
