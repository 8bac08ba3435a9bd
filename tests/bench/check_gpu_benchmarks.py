"""The GPU's benchmarks, as far as they run without one."""

import json
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BENCH = Path(__file__).resolve().parents[2] / "bench"
sys.path.insert(0, str(BENCH))

import sass  # noqa: E402
from gpu_subjects import subjects_for  # noqa: E402
from sass_thread import Launch, Thread  # noqa: E402

KERNELS = """
extern "C" __global__ void arithmetic(char* out, long a, long b, int c) {
  const long i = blockIdx.x * (long)blockDim.x + threadIdx.x;
  out[(a + i) / b * 3 + (a - i) % b + min(c, int(i)) / (c - 50) + (a >> i % 8 ^ i)] = 0;
}
extern "C" __global__ void divides(double* out, unsigned trips, unsigned stride) {
#pragma unroll 1
  for (unsigned k = 1; k <= trips; ++k) out[threadIdx.x * stride + trips / k * 32] = 0;
}"""


@unittest.skipUnless(shutil.which("nvcc"), "there is no nvcc")
class MachineCode(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "kernels.cu")
            source.write_text(KERNELS)
            cls.kernels = sass.machine_code(source, ["-arch=sm_90"])

    def test_a_thread_computes_the_integers_of_its_source(self):
        base, c, i = 1 << 50, 57, 3 * 64 + 9
        for a, b in ((1000, 7), (3**27, 12345), (3**27, 1 << 33)):
            launch = Launch((5, 1, 1), (64, 1, 1), struct.pack("<Qqqi", base, a, b, c))
            trace = Thread(self.kernels["arithmetic"], launch, 3, 9).run(1000)
            offset = (a + i) // b * 3 + (a - i) % b + min(c, i) // (c - 50) + (a >> i % 8 ^ i)
            self.assertEqual(list(trace.accesses.values()), [(base + offset, 1)])
            self.assertEqual((trace.has_ended, trace.guesses, trace.repeated_divisions), (True, 0, 0))

    def test_loops_sectors_and_divisions_are_counted(self):
        def counts(trips, stride):
            launch = Launch((1, 1, 1), (32, 1, 1), struct.pack("<QII", 1 << 40, trips, stride))
            return sass.sample(self.kernels["divides"], launch)

        short, long, strided = counts(10, 1), counts(20, 1), counts(10, 4)
        self.assertEqual((short["sectors"], short["least"], short["divisions"]), (80, 80, 9))
        self.assertEqual((strided["sectors"], strided["least"]), (320, 80))
        self.assertAlmostEqual(long["issued"] / short["issued"], 2, delta=0.1)

    def test_a_program_is_counted_from_its_own_launches(self):
        with tempfile.TemporaryDirectory() as folder:
            (row,) = sass.count(subjects_for(["long_chain"])[0], Path(folder), [])
        self.assertEqual((row.times, row.sectors_over_least, row.divisions_in_loops), (1, 1, 0))
        self.assertGreater(row.instructions_per_byte, 1)


class Rehearsal(unittest.TestCase):
    def rehearse(self, *words):
        with tempfile.TemporaryDirectory() as folder:
            saved = Path(folder, "results.jsonl")
            command = [sys.executable, BENCH / "gpu.py", "--rehearse", "--jobs=1", "--save", saved, *words]
            status = subprocess.run(command, capture_output=True, check=False).returncode
            return status, [json.loads(line) for line in saved.read_text().splitlines()[1:]]

    def test_telling_cases_come_first_and_are_saved(self):
        status, rows = self.rehearse("diamond", "long_chain")
        self.assertEqual((status, [row["case"] for row in rows]), (0, ["long_chain", "diamond"]))
        self.assertTrue(all(row["seconds"] > 0 for row in rows))

    def test_the_budget_ends_the_run(self):
        status, rows = self.rehearse("--budget=1", "all")
        self.assertEqual((status, len(rows), rows[-1]["skipped"]), (0, len(subjects_for(["all"])), "out of time"))

    def test_sizes_grow_until_a_call_moves_enough(self):
        (subject,) = subjects_for(["horizontal_diffusion"])
        sizes = subject.timed_sizes(lambda sizes: sizes["K"] * sizes["M"] * sizes["N"], 80 * 300 * 320 * 10)
        self.assertEqual(sizes, {"K": 80, "M": 1200, "N": 1280})


if __name__ == "__main__":
    unittest.main(verbosity=2)
