"""Ctrl-C at each point of opfuse's code where CPython looks for a signal."""

import dis
import itertools
import signal
import sys
from pathlib import Path

import opfuse

_SOURCE = str(Path(opfuse.__file__).parent)


def _is_finalizing(frame):
    """Python drops what a finalizer raises, as it does when it closes a generator."""
    while frame and frame.f_code.co_filename.startswith(_SOURCE):
        if frame.f_code.co_name in ("__del__", "<genexpr>"):
            return True
        frame = frame.f_back
    return False


def interrupted(action, point):
    """Run `action` with SIGINT raised at that point. Returns whether it got that far.

    The points are the start of a function, a jump back, and the return of a call that leaves
    opfuse.
    """
    passed, previous = itertools.count(), {}
    is_raised = False

    def reach():
        nonlocal is_raised
        if next(passed) == point:
            is_raised = True
            signal.raise_signal(signal.SIGINT)

    def on_call(frame, event, argument):
        if not frame.f_code.co_filename.startswith(_SOURCE) or _is_finalizing(frame):
            return None
        frame.f_trace = on_step
        frame.f_trace_opcodes, frame.f_trace_lines = True, False
        reach()
        return on_step

    def on_step(frame, event, argument):
        if event == "return":
            previous.pop(id(frame), None)
            previous.pop(id(frame.f_back), None)
        elif event == "opcode":
            name = dis.opname[frame.f_code.co_code[frame.f_lasti]]
            follows_call = previous.get(id(frame), "").startswith("CALL")
            previous[id(frame)] = name
            if follows_call or name == "JUMP_BACKWARD":
                reach()
        else:
            previous.pop(id(frame), None)
        return on_step

    outer = sys.gettrace()
    sys.settrace(on_call)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(outer)
    assert not is_raised, f"Ctrl-C was swallowed at point {point}"
    return False
