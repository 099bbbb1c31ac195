"""Reading forms of HLO that only other back ends print."""

from types import SimpleNamespace

from opfuse.compiler.op_scopes import Scope
from opfuse.diagnostics.explain.kernels import find_kernels
from opfuse.diagnostics.explain.records import Op

TEXT = """HloModule m

%fused (p: bf16[8,128]) -> bf16[8,128] {
  %p = bf16[8,128]{1,0:T(8,128)(2,1)} parameter(0)
  ROOT %t = bf16[8,128]{1,0:T(8,128)(2,1)} tanh(%p), metadata={op_name="jit(f)/tanh#1/tanh"}
}

%commands (a: bf16[8,128]) -> bf16[8,128] {
  %a = bf16[8,128]{1,0} parameter(0)
  %gemm = (bf16[8,128]{1,0}, /*index=1*/s8[64]{0}) custom-call(bf16[8,128]{1,0:T(8,128)} %a, %a), \
custom_call_target="__cublas$gemm", metadata={op_name="jit(f)/matmul#0/dot"}, x="%fused"
  %product = bf16[8,128]{1,0} get-tuple-element(%gemm), index=0
  ROOT %loop = bf16[8,128]{1,0} fusion(%product), kind=kLoop, calls=%fused
}

ENTRY %main (x: bf16[8,128]) -> bf16[8,128] {
  %x = bf16[8,128]{1,0} parameter(0)
  %call = bf16[8,128]{1,0} call(%x), to_apply=%commands
  %start = bf16[8,128]{1,0} all-reduce-start(%call)
  ROOT %done = bf16[8,128]{1,0} all-reduce-done(%start)
}
"""


def test_tiled_layouts_command_buffers_and_asynchronous_pairs():
    ops = {Scope(name, n): Op(name, None) for n, name in enumerate(["matmul", "tanh"])}
    kernels = find_kernels(SimpleNamespace(hlo=TEXT, primitives=dict.fromkeys(ops, ())), ops)
    assert [(k.kind, k.ops, k.sources, k.bytes_read, k.bytes_written) for k in kernels] == [
        ("library call", ["matmul"], [], 2048, 2112),
        ("loop fusion", ["tanh"], [0], 2048, 2048),
        ("collective", [], [1], 2048, 2048),
    ]
    assert kernels[0].library == "__cublas$gemm"
