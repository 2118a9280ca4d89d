"""The demo's tests: about 2,000 names in PyTorch's style, each file with the source that it exercises."""

import itertools
from dataclasses import dataclass
from random import Random

NATIVE = "aten/src/ATen/native/cuda"
# File, class, source and what it tests.
DEFAULT_SUITES = f"""
test_nn.py TestNNDeviceTypeCUDA {NATIVE}/layer_norm_kernel.cu layer_norm group_norm rms_norm batch_norm instance_norm
test_linalg.py TestLinalgCUDA {NATIVE}/linalg/BatchLinearAlgebra.cpp svd eigh cholesky lu_solve lstsq qr
test_matmul_cuda.py TestMatmulCudaCUDA {NATIVE}/Blas.cpp addmm baddbmm scaled_mm grouped_mm addmv
test_transformers.py TestSDPACudaOnlyCUDA {NATIVE}/attention.cu flash_attention efficient_attention causal_mask gqa
test_reductions.py TestReductionsCUDA {NATIVE}/Reduce.cuh sum mean argmax logsumexp var_mean
test_sort_and_select.py TestSortAndSelectCUDA {NATIVE}/Sort.cu sort topk kthvalue unique msort
test_sparse_csr.py TestSparseCSRCUDA {NATIVE}/SparseBlasImpl.cpp csr_matvec sampled_addmm bsr_dense_mm to_dense
test_spectral_ops.py TestFFTCUDA {NATIVE}/SpectralOps.cpp fft rfft2 irfftn stft hfft
test_foreach.py TestForeachCUDA {NATIVE}/ForeachFunctors.cuh foreach_add foreach_lerp foreach_norm foreach_copy
test_indexing.py TestIndexingCUDA {NATIVE}/Indexing.cu index_put index_add masked_fill take_along_dim
test_scatter_gather_ops.py TestScatterGatherCUDA {NATIVE}/ScatterGatherKernel.cu scatter_add scatter_mul gather take
test_unary_ufuncs.py TestUnaryUfuncsCUDA {NATIVE}/UnaryOpsKernel.cu erfinv log1p rsqrt sigmoid digamma
test_binary_ufuncs.py TestBinaryUfuncsCUDA {NATIVE}/BinaryMiscOpsKernels.cu pow remainder atan2 xlogy hypot
test_ops.py TestCommonCUDA {NATIVE}/SoftMax.cu softmax log_softmax cumsum cross_entropy gelu
test_optim.py TestOptimRenewedCUDA torch/optim/optimizer.py adamw sgd adagrad rmsprop nadam
test_autograd.py TestAutogradDeviceTypeCUDA torch/csrc/autograd/engine.cpp checkpoint saved_tensors hooks reentrant
test_cuda.py TestCudaDeviceCUDA c10/cuda/CUDACachingAllocator.cpp graph_capture mem_pool streams pinned_copy
nn/test_convolution.py TestConvolutionNNDeviceTypeCUDA {NATIVE}/Conv_miopen.cpp conv1d conv2d conv3d conv_transpose2d
nn/test_pooling.py TestPoolingNNDeviceTypeCUDA {NATIVE}/DilatedMaxPool2d.cu max_pool2d avg_pool3d lp_pool max_unpool
nn/test_embedding.py TestEmbeddingNNDeviceTypeCUDA {NATIVE}/EmbeddingBag.cu embedding embedding_bag renorm padding_idx
inductor/test_torchinductor.py GPUTests torch/_inductor/lowering.py cat upsample_bilinear multilayer_sum slice_scatter
inductor/test_max_autotune.py TestMaxAutotune torch/_inductor/select_algorithm.py mm_plus_mm bmm epilogue_fusion split_k
inductor/test_flex_attention.py TestFlexAttentionCUDA torch/_inductor/kernel/flex.py block_mask score_mod paged alibi
functorch/test_vmap.py TestVmapOperatorsCUDA torch/_functorch/vmap.py vmap_grad jacrev jvp nested_vmap
"""
C10D = "torch/csrc/distributed/c10d"
DISTRIBUTED_SUITES = f"""
distributed/test_c10d_nccl.py ProcessGroupNCCLTest {C10D}/ProcessGroupNCCL.cpp allreduce broadcast allgather send_recv
distributed/test_c10d_ddp.py DistributedDataParallelTest {C10D}/reducer.cpp bucket_rebuild comm_hook no_sync join
distributed/fsdp/test_fsdp_core.py TestParityWithDDP torch/distributed/fsdp/api.py full_shard offload prefetch reshard
distributed/tensor/test_dtensor.py DTensorTest torch/distributed/tensor/_api.py redistribute from_local shard partial
distributed/pipelining/test_schedule.py ScheduleTest torch/distributed/pipelining/stage.py gpipe 1f1b zero_bubble looped
distributed/checkpoint/test_state_dict.py TestStateDict torch/distributed/checkpoint/api.py save load async_save reshape
"""
INDUCTOR_SUITES = """
inductor/test_aot_inductor.py AOTInductorTestGpu torch/_inductor/codecache.py constant_folding dynamic_cat multi_gpu
inductor/test_cudagraph_trees.py CudaGraphTreeTests torch/_inductor/cudagraph_trees.py warmup aliasing multi_gpu
inductor/test_triton_kernels.py KernelTests torch/_inductor/codegen/triton.py autotune grid mutation
inductor/test_pattern_matcher.py TestPatternMatcher torch/_inductor/pattern_matcher.py mixed_mm cat_slice fused_int
inductor/test_fused_attention.py SDPAPatternRewriterTests torch/_inductor/fx_passes/fuse_attention.py sdpa dropout
inductor/test_loop_ordering.py LoopOrderingTest torch/_inductor/scheduler.py outer_reduction transpose tiling
"""
ASPECTS = ("backward", "noncontiguous", "large", "empty", "out", "deterministic", "broadcast")
DTYPES = ("float16", "bfloat16", "float32", "float64")
SKIPPED_SHARE = 0.04


@dataclass(frozen=True, eq=False)
class Suite:
    """One test file. `seconds` has its tests in running order, with their usual durations."""

    file: str
    source: str
    subjects: list[str]
    seconds: dict[str, float]
    skipped: frozenset[str]

    @property
    def module(self) -> str:
        """The file's path without `.py`, as run_test.py names it."""
        return self.file.removesuffix(".py")

    @property
    def runnable(self) -> list[str]:
        """The tests that are not skipped."""
        return [test for test in self.seconds if test not in self.skipped]

    def subject_of(self, test: str) -> str:
        """Return the operation that a test exercises, such as `layer_norm`."""
        return max((subject for subject in self.subjects if f"::test_{subject}_" in test), key=len)


class Catalogue:
    """The demo's test files, by test config."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self.suites = {
            "default": [_suite(row, 71, 5, random) for row in DEFAULT_SUITES.strip().splitlines()],
            "distributed": [_suite(row, 50, 17, random) for row in DISTRIBUTED_SUITES.strip().splitlines()],
            "inductor": [_suite(row, 40, 25, random) for row in INDUCTOR_SUITES.strip().splitlines()],
        }
        # Kept apart, so that no harmless change edits them.
        self.added: dict[str, list[Suite]] = {}
        self._by_file = {suite.file: suite for suites in self.suites.values() for suite in suites}
        self.unclaimed = random.sample(self.suites["default"], len(self.suites["default"]))

    def add(self, config: str, row: str) -> Suite:
        """Add a config with one small file, described as in the tables above, and return the file."""
        suite = _suite(row, 30, 20, self._random)
        self.added[config] = [suite]
        self._by_file[suite.file] = suite
        return suite

    def claim(self) -> Suite:
        """Reserve and return a file of the default config that no other story uses."""
        return self.unclaimed.pop()

    def suite_of(self, test: str) -> Suite:
        """Return the file that contains a test."""
        return self._by_file[test.partition("::")[0]]

    def shard(self, config: str, shard: int, shards: int) -> list[Suite]:
        """Return the files that one shard runs. Shards count from 1."""
        return (self.suites | self.added)[config][shard - 1 :: shards]


def _suite(row: str, size: int, median_seconds: float, random: Random) -> Suite:
    """Generate a file of about `size` tests from one row of the tables above."""
    file, class_name, source, *subjects = row.split()
    variants = random.sample(list(itertools.product(subjects, ASPECTS, DTYPES)), size + random.randint(-12, 12))
    tests = sorted(f"{file}::{class_name}::test_{subject}_{aspect}_cuda_{dtype}" for subject, aspect, dtype in variants)
    seconds = {test: median_seconds * random.lognormvariate(0, 1) for test in tests}
    return Suite(file, source, subjects, seconds, frozenset(random.sample(tests, int(size * SKIPPED_SHARE))))
