import threading

from moodwire.threads import in_background


def test_a_call_ends_quietly_after_its_caller_gave_up():
    may_end = threading.Event()
    future = in_background(may_end.wait, "waiting")
    assert not future.cancel()
    may_end.set()
    assert future.result(5)
