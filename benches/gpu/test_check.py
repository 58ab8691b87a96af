"""Runs `check` on imitations of a machine and of the bundled programs. It needs no GPU."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

TOOLS = "awk bash cat cp date dirname grep head ln mkdir mktemp mv readlink rm sed timeout".split()

# CUDA is found only with its toolkit, and NVIDIA's Vulkan only with the loaders and the manifest.
SUITE = r"""
backend=$THRONG_REQUIRE
has() { local IFS=:; for folder in $LD_LIBRARY_PATH; do [ -e "$folder/$1" ] && return; done; false; }
if [ "$1" = --exact ]; then
  [ "$backend" != "${HANGS:-}" ] || exit 124
  [ "$backend" != "${CRASHES:-}" ] || exit 139
  if [ $backend = cuda ]; then
    [ -e "${CUDA_PATH:-}/include/cuda_runtime.h" ] && has libnvrtc.so && device="NVIDIA H100"
  elif has libEGL.so.1 && [ -e "${VK_DRIVER_FILES:-}" ]; then
    device="NVIDIA H100, Vulkan"
  else
    device=${OTHER_ADAPTER:-}
  fi
  [ -n "${device:-}" ] || { echo "skipping: $backend is not available"; exit 101; }
  echo "test required::$backend ... device: $device"
  exit
fi
echo "test required::$backend ... ok"
echo "test pairs::views::$backend   ... ok"
[ -n "${NO_FUSION:-}" ] || echo "test pairs::views::${backend}_fusion ... ok"
[ "$backend" != "${FAILS:-}" ]
"""
THROUGHPUT = r"""
cp "$RESULTS/report.md" "$RESULTS/during.md"
for backend in ${TIMED:-cuda wgpu}; do echo "gravity/$backend/f32/1024"; done
exit "${BENCHMARKS:-0}"
"""


class Check(unittest.TestCase):
    def setUp(self) -> None:
        """A container with a card, a toolkit in an odd place, and no loaders."""
        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        self.write("bundle/check", Path(__file__).with_name("check").read_text())
        self.write("bundle/version", "test")
        self.write("bundle/lib/libEGL.so.1")
        self.program("bundle/suite", SUITE)
        self.program("bundle/throughput", THROUGHPUT)
        self.write("toolkit/include/cuda_runtime.h")
        self.write("toolkit/lib64/libnvrtc.so")
        self.write("driver/share/vulkan/icd.d/nvidia_icd.json")
        self.program("toolkit/bin/nvcc", "true")
        self.program("bin/nvidia-smi", "echo 'NVIDIA H100, 580.1'")
        self.program("bin/ldconfig", "true")
        (self.root / "bin/nvcc").symlink_to(self.root / "toolkit/bin/nvcc")
        for tool in TOOLS:
            (self.root / "bin" / tool).symlink_to(shutil.which(tool))

    def write(self, name: str, text: str = "") -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def program(self, name: str, text: str) -> None:
        self.write(name, "#!/usr/bin/env bash\n" + text)

    def expect(self, verdict: str, *phrases: str, **variables: str) -> None:
        results = self.root / "results"
        variables |= {"PATH": f"{self.root}/bin", "RESULTS": str(results)}
        variables["NVIDIA_DRIVER_ROOT"] = f"{self.root}/driver"
        command = [self.root / "bundle/check", results]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        report = (results / "report.md").read_text()
        self.assertEqual(done.returncode == 0, verdict == "passed", done.stderr)
        for phrase in f"# GPU check: {verdict}", *phrases:
            self.assertIn(phrase, report)

    def remove_card(self) -> None:
        (self.root / "bin/nvidia-smi").unlink()
        (self.root / "toolkit/lib64/libnvrtc.so").unlink()

    def test_a_bare_container_passes(self) -> None:
        self.expect("passed", "cuda: NVIDIA H100", "wgpu: NVIDIA H100, Vulkan")

    def test_a_script_in_place_of_nvcc_names_the_toolkit(self) -> None:
        self.program("bin/nvcc", f"echo '#$ TOP={self.root}/toolkit/bin/..' >&2")
        self.expect("passed", "cuda: NVIDIA H100")

    def test_results_are_written_on_the_way(self) -> None:
        self.expect("FAILED", "benchmarks: **cut short**", BENCHMARKS="124")
        during = (self.root / "results/during.md").read_text()
        self.assertIn("GPU check: unfinished", during)
        self.assertIn("tests on wgpu, 3 of them ok: passed", during)

    def test_cuda_must_see_the_card(self) -> None:
        (self.root / "toolkit/lib64/libnvrtc.so").unlink()
        self.expect("FAILED", "cuda: **does not see the card**: absent", "tests on wgpu")

    def test_a_software_adapter_does_not_stand_in_for_the_card(self) -> None:
        shutil.rmtree(self.root / "driver")
        self.expect("FAILED", "it has only llvmpipe", "tests on cuda", OTHER_ADAPTER="llvmpipe")

    def test_without_a_card_one_backend_is_enough(self) -> None:
        self.remove_card()
        self.expect("passed", "cuda: absent", "wgpu: llvmpipe", OTHER_ADAPTER="llvmpipe")
        self.expect("FAILED", "no device")

    def test_a_probe_that_breaks_is_not_an_absence(self) -> None:
        self.remove_card()
        self.expect("FAILED", "gave no answer", HANGS="cuda", OTHER_ADAPTER="llvmpipe")
        self.expect("FAILED", "crashed", CRASHES="cuda", OTHER_ADAPTER="llvmpipe")

    def test_a_broken_driver_fails(self) -> None:
        self.program("bin/nvidia-smi", "echo 'version mismatch'; exit 18")
        self.expect("FAILED", "version mismatch", OTHER_ADAPTER="llvmpipe")

    def test_every_part_must_run_and_pass(self) -> None:
        self.expect("FAILED", "tests on cuda, 3 of them ok: **failed**", FAILS="cuda")
        self.expect("FAILED", "tests on cuda_fusion: **none passed**", NO_FUSION="1")
        self.expect("FAILED", "benchmarks on cuda: **none ran**", TIMED="wgpu")


if __name__ == "__main__":
    unittest.main()
