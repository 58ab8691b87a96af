"""Runs `check` on imitations of a machine and of the bundled programs. It needs no GPU."""

import runpy
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).parent
TOOLS = "awk bash cat cp date dirname grep head ln mkdir mktemp mv readlink rm sed".split()
TOOLS += "sleep timeout touch wc".split()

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
# As criterion does, it lists its ids or runs those that match, and leaves two files for each.
THROUGHPUT = r"""
[ "$2" != --list ] || [ -z "${NO_LIST:-}" ] || exit 101
for backend in ndarray ${TIMED:-wgpu cuda}; do
  for name in ${JOBS:-gravity/f32/1024 gravity/f32/262144 novel/f32/1 novel/f32/2 augment/50000}; do
    job=${name%%/*} variant=$backend/${name#*/}
    id=$job/$variant
    [[ $id != ${UNLISTED:-} ]] || continue
    if [ "$2" = --list ]; then echo "$id: benchmark"; continue; fi
    [[ $id =~ ${!#} ]] || continue
    echo "$id" >>"$RESULTS/order"
    [[ $id != ${PANICS:-} ]] || exit 101
    [[ $id != ${SKIPS:-} ]] || continue
    while [[ $id == ${SLOW:-} ]]; do
      cp "$RESULTS/report.md" "$RESULTS/copy" && mv "$RESULTS/copy" "$RESULTS/during.md"
      sleep 0.1
    done
    folder=$CRITERION_HOME/$job/${variant//\//_}/new
    mkdir -p "$folder"
    [ $backend = cuda ] && median=250.0 || median=1e3
    bounds='"confidence_interval":{"confidence_level":0.95,"lower_bound":1.0,"upper_bound":9e9}'
    for statistic in mean:7.0 median:$median median_abs_dev:3.0; do
      printf '"%s":{%s,"point_estimate":%s,"standard_error":2.0},' \
        ${statistic%:*} $bounds ${statistic#*:}
    done >"$folder/estimates.json"
    echo '{"throughput":{"Elements":1000},"full_id":"'$id'"}' >"$folder/benchmark.json"
  done
done
# The real program plots what is newer than its start.
[ ! "$CRITERION_HOME/augment/cuda_50000/new/benchmark.json" -nt /proc/self ] ||
  echo plot >"$CRITERION_HOME/throughput.svg"
"""
# It stands for both libraries, and for each job's module.
PEER = """
import os, time
from trial import Trial

class Absent(Exception): pass

class Library:
    def __init__(self, name): self.name, self.description = name, "on a card"
    def wait(self, result): pass

def open_library(name, on_cpu, memory_share):
    if name == os.environ.get("BLIND"):
        raise Absent("sees no GPU")
    return Library(name)

class Fixed(Trial):
    def rate(self, wait):
        super().rate(wait)
        return self.work

def prepare(library, *sizes):
    import trial
    trial.SECONDS = 0
    fault = os.environ.get(f"{library.name}_{__name__}".upper())
    if fault == "hangs": time.sleep(60)
    if fault == "crashes": os._exit(139)
    error = float(fault) if fault in ("1", "nan") else 0.0
    return Fixed({"PyTorch": 1e9, "JAX": 2e9}[library.name], lambda: 0, lambda _: error, 1e-6)
"""


class Machine(unittest.TestCase):
    def setUp(self) -> None:
        """A container with a card, a toolkit in an odd place, and no loaders."""
        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        for name in "check", "benchmarks.sh":
            self.write(f"bundle/{name}", (HERE / name).read_text())
        for path in HERE.glob("peers/*.py"):
            self.write(f"bundle/peers/{path.name}", path.read_text())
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

    def expect(self, verdict: str, *phrases: str, **variables: str) -> str:
        results = self.root / "results"
        shutil.rmtree(results, ignore_errors=True)
        variables |= {"PATH": f"{self.root}/bin", "RESULTS": str(results)}
        variables["NVIDIA_DRIVER_ROOT"] = f"{self.root}/driver"
        command = [self.root / "bundle/check", results]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        report = (results / "report.md").read_text()
        self.assertEqual(done.returncode == 0, verdict == "passed", done.stderr)
        for phrase in f"# GPU check: {verdict}", *phrases:
            self.assertIn(phrase, report)
        return report


class Check(Machine):
    def remove_card(self) -> None:
        (self.root / "bin/nvidia-smi").unlink()
        (self.root / "toolkit/lib64/libnvrtc.so").unlink()

    def test_a_bare_container_passes(self) -> None:
        self.expect("passed", "cuda: NVIDIA H100", "wgpu: NVIDIA H100, Vulkan")

    def test_a_script_in_place_of_nvcc_names_the_toolkit(self) -> None:
        self.program("bin/nvcc", f"echo '#$ TOP={self.root}/toolkit/bin/..' >&2")
        self.expect("passed", "cuda: NVIDIA H100")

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


class Benchmarks(Machine):
    def test_every_listed_job_is_timed_before_any_other_size(self) -> None:
        rows = "| novel/f32/2 | 4.00e+09 | 1.00e+09 | 1.00e+09 |", "| augment/50000 | 4.00e+09 |"
        self.expect("passed", "main size: 6 of 6 timed", "other sizes: 4 of 4 timed", *rows)
        order = (self.root / "results/order").read_text().split()
        main = "gravity/{}/f32/262144", "novel/{}/f32/2", "augment/{}/50000"
        self.assertEqual(order[:6], [id.format(on) for on in ("wgpu", "cuda") for id in main])
        self.assertTrue((self.root / "results/throughput.svg").exists())

    def test_a_job_that_a_backend_lacks_is_named(self) -> None:
        phrases = "no benchmark on cuda: novel", "no benchmark on wgpu: novel", "5 of 5 timed"
        self.expect("passed", *phrases, UNLISTED="novel/[cw]*")

    def test_a_job_that_crashes_or_is_skipped_fails_alone(self) -> None:
        phrases = "5 of 6 timed", "**failed**: novel/wgpu/f32/2"
        self.expect("FAILED", *phrases, PANICS="novel/wgpu/f32/2")
        self.expect("FAILED", *phrases, SKIPS="novel/wgpu/f32/2")
        self.expect("FAILED", "other sizes, **failed**", PANICS="novel/wgpu/f32/1")
        self.expect("FAILED", "could not list", NO_LIST="1")

    def test_a_slow_job_does_not_starve_the_rest(self) -> None:
        phrases = "5 of 6 timed", "**cut short**: novel/wgpu/f32/2", "other sizes: 4 of 4"
        self.expect("FAILED", *phrases, SLOW="novel/wgpu/f32/2", THRONG_CHECK_SECONDS="32")
        during = (self.root / "results/during.md").read_text()
        self.assertIn("GPU check: unfinished", during)
        self.assertIn("tests on wgpu, 3 of them ok: passed", during)
        self.assertIn("| gravity/f32/262144 | **not run** | 1.00e+09 |", during)

    def test_another_size_may_run_out_of_time(self) -> None:
        phrases = "**cut short** for lack of time: 1", "| novel/f32/1 | **cut short** |"
        self.expect("passed", *phrases, SLOW="novel/cuda/f32/1", THRONG_CHECK_SECONDS="30")

    def test_the_check_ends_in_time_and_names_what_it_left(self) -> None:
        started = time.monotonic()
        self.expect("FAILED", "main size, **not run**:", SLOW="*", THRONG_CHECK_SECONDS="6")
        self.assertLess(time.monotonic() - started, 10)


class Peers(Machine):
    def setUp(self) -> None:
        """A Python with no packages."""
        super().setUp()
        self.program("bin/python3", f'exec {sys.executable} -S "$@"')
        self.jobs = runpy.run_path(str(HERE / "peers/jobs.py"))["JOBS"]

    def install(self) -> None:
        for module in "libraries", *(job.module for job in self.jobs):
            self.write(f"bundle/peers/{module}.py", PEER)

    def test_no_peer_is_no_failure(self) -> None:
        self.expect("passed", "neither PyTorch nor JAX sees a GPU", "PyTorch: not installed")
        self.expect("passed", "peers: **not run**, as there is no other", PYTHON="other")

    def test_the_ratio_is_of_the_faster_backend_to_the_faster_peer(self) -> None:
        self.install()
        row = "| augment/50000 | images | 1.00e+09 | 2.00e+09 | 4.00e+09, cuda | 2.00× |"
        self.expect("passed", "peers: all timed", row, "| 2.00e+09 | none | none |")
        self.expect("passed", "JAX: sees no GPU", "1.00e+09 | 4.00e+09, cuda | 4.00×", BLIND="JAX")

    def test_each_job_of_the_peers_is_a_main_size(self) -> None:
        self.install()
        names = " ".join(job.id for job in self.jobs)
        self.assertNotIn("| none |", self.expect("passed", "peers: all timed", JOBS=names))

    def test_a_faulty_peer_gets_no_figure_and_stops_no_other(self) -> None:
        self.install()
        report = self.expect(
            "passed",
            "peers: **some have no figure**",
            "| samples | **failed** (ValueError: wrong answer: its error is 1.0e+00",
            "| pixels | **failed** (ValueError: wrong answer: its error is nan",
            "| images | 1.00e+09 | **crashed** | 4.00e+09, cuda | 4.00× |",
            PYTORCH_PI="1",
            PYTORCH_MANDELBROT="nan",
            JAX_AUGMENT="crashes",
        )
        self.assertNotIn("**not run**", report)

    def test_a_slow_peer_does_not_starve_the_rest(self) -> None:
        self.install()
        command = [sys.executable, "-SB", self.root / "bundle/peers/run.py", "--seconds", "12"]
        done = subprocess.run(command, env={"JAX_PI": "hangs"}, capture_output=True, text=True)
        self.assertEqual(done.returncode, 1)
        self.assertIn("| samples | 1.00e+09 | **cut short**", done.stdout)
        self.assertIn("| system-steps | 1.00e+09 | 2.00e+09 |", done.stdout)


if __name__ == "__main__":
    unittest.main()
