"""The timed loop for many operations in flight: Linux AIO, through ctypes."""

from __future__ import annotations

import ctypes
import errno
import os
import platform
import random
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from typing import NamedTuple

from probe_client.measure import Skipped
from probe_client.measure.loops import Limits, clock_ns, offsets
from probe_client.measure.scratch import Blocks, short_transfer
from probe_client.measure.tally import Tally
from probe_client.suite import Test


class _Calls(NamedTuple):
    setup: int
    destroy: int
    getevents: int
    submit: int


_GENERIC = _Calls(0, 1, 4, 2)
_CALLS = {
    "x86_64": _Calls(206, 207, 208, 209),
    "aarch64": _GENERIC,
    "riscv64": _GENERIC,
    "loongarch64": _GENERIC,
    "ppc64le": _Calls(227, 228, 229, 230),
    "s390x": _Calls(243, 244, 245, 246),
}

# struct iocb, from linux/aio_abi.h: data, key and flags, opcode, priority, file, buffer, length, offset, 16 more bytes
_IOCB = struct.Struct("=Q8xHhIQQq16x")
_IOCB_WORDS, _OFFSET_WORD, _OPCODE_HALFWORD = 8, 5, 8
_READ, _WRITE = 0, 1
# struct io_event: data, the iocb's address, result, a second result
_EVENT_WORDS = 4

_FOLD_OPS = 128


class AioJob:
    """Each slot is a request with its own buffer, which changes only while the slot is idle.

    Changing a buffer in flight would break the checksums of btrfs, iSCSI and drives with protection information.
    """

    def __init__(self, test: Test, descriptor: int, file_bytes: int, context: _Context) -> None:
        self._test, self._context = test, context
        self._offsets = offsets(test, file_bytes)
        self._blocks = Blocks(test.block_bytes, test.depth)
        self._requests = bytearray(_IOCB.size * test.depth)
        opcode = _READ if test.read_percent == 100 else _WRITE
        for slot, buffer in enumerate(self._blocks.buffers):
            fields = (slot, opcode, 0, descriptor, _address(buffer), test.block_bytes, 0)
            _IOCB.pack_into(self._requests, slot * _IOCB.size, *fields)
        mix = [_READ if index % 100 < test.read_percent else _WRITE for index in range(1000)]
        random.shuffle(mix)
        self._opcodes = cycle(mix)

    @classmethod
    @contextmanager
    def open(cls, test: Test, descriptor: int, file_bytes: int) -> Iterator[AioJob]:
        context = _Context(test.depth)
        try:
            job = cls(test, descriptor, file_bytes, context)  # keeps the buffers alive until no request is in flight
            yield job
        finally:
            context.destroy()

    def run(self, limits: Limits, tally: Tally) -> None:
        test, context, clock = self._test, self._context, clock_ns
        block_bytes, deadline_ns, mixed = test.block_bytes, limits.deadline_ns[0], 0 < test.read_percent < 100
        next_offset, next_opcode = self._offsets.__next__, self._opcodes.__next__
        offset_of = memoryview(self._requests).cast("q")[_OFFSET_WORD::_IOCB_WORDS]
        opcode_of = memoryview(self._requests).cast("H")[_OPCODE_HALFWORD :: 4 * _IOCB_WORDS]
        address_of = [_address(self._requests) + slot * _IOCB.size for slot in range(test.depth)]
        stamps = self._blocks.stamps
        pages = 0 if test.read_percent == 100 else len(stamps) // test.depth
        stamps_of = [tuple(range(slot * pages, (slot + 1) * pages)) for slot in range(test.depth)]
        queue, slots, results = context.queue, context.events[0::_EVENT_WORDS], context.events[2::_EVENT_WORDS]
        submit, reap = context.submit, context.reap

        started_at = [0] * test.depth
        start_of = started_at.__getitem__
        starts: list[int] = []
        ends: list[int] = []
        idle, in_flight, allowed = list(range(test.depth)), 0, 0
        serial = random.getrandbits(62)
        while True:
            if allowed < len(idle):
                allowed += limits.claim(0, 8 * _FOLD_OPS)
                del idle[allowed:]
            allowed -= len(idle)
            while idle:
                # Groups save system calls, but the kernel holds a group of over two back until it has built them all.
                # So they stay small while the drive has little queued. One group of 32 loses a quarter of the rate.
                group = idle[: 2 + in_flight // 8]
                del idle[: len(group)]
                in_flight += len(group)
                for position, slot in enumerate(group):
                    queue[position] = address_of[slot]
                    offset_of[slot] = next_offset()
                    if mixed:
                        opcode_of[slot] = next_opcode()
                    for page in stamps_of[slot]:
                        stamps[page] = serial = serial + 1
                now = clock()
                submit(len(group))
                for slot in group:
                    started_at[slot] = now
            # Just after submitting, the drive has the most work to be getting on with.
            if len(ends) >= _FOLD_OPS or not in_flight:
                tally.add(starts, ends)
                starts, ends = [], []
                if not in_flight:
                    return
            count = reap()
            now = clock()
            in_flight -= count
            if (moved := results[:count].tolist()).count(block_bytes) != count:
                raise _failure(min(moved), block_bytes)
            idle = slots[:count].tolist()
            starts += map(start_of, idle)
            ends += [now] * count
            if now >= deadline_ns:
                idle = []


class _Context:
    """The kernel's queue. Arguments are built once, because ctypes takes longer to convert one than to make a call."""

    def __init__(self, depth: int) -> None:
        calls = _CALLS.get(platform.machine())
        if calls is None or ctypes.sizeof(ctypes.c_void_p) != 8:
            raise Skipped("the probe does not know Linux AIO on this processor")
        self._syscall = syscall = ctypes.CDLL(None, use_errno=True).syscall
        long = ctypes.c_long
        self._calls, self._handle = calls, long(0)
        if syscall(long(calls.setup), long(depth), ctypes.byref(self._handle)) < 0:
            raise Skipped(f"Linux AIO is not available ({os.strerror(ctypes.get_errno())})")
        self.queue = memoryview(bytearray(8 * depth)).cast("Q")
        self.events = memoryview(bytearray(8 * _EVENT_WORDS * depth)).cast("q")
        self._counts = [long(count) for count in range(depth + 1)]
        self._queue_from = [ctypes.c_void_p(_address(self.queue) + 8 * position) for position in range(depth)]
        self._submit = partial(syscall, long(calls.submit), self._handle)
        most, events = long(depth), ctypes.c_void_p(_address(self.events))
        self._getevents = partial(syscall, long(calls.getevents), self._handle, long(1), most, events, None)

    def submit(self, count: int) -> None:
        """The first `count` requests in `queue`."""
        done = 0
        while done < count:
            accepted = self._submit(self._counts[count - done], self._queue_from[done])
            if accepted <= 0:
                raise _failure(-(ctypes.get_errno() or errno.EAGAIN))
            done += accepted

    def reap(self) -> int:
        """Wait for a completion, and return how many are now in `events`."""
        count: int = self._getevents()
        if count < 0 and ctypes.get_errno() != errno.EINTR:
            raise _failure(-ctypes.get_errno())
        return count if count > 0 else 0

    def destroy(self) -> None:
        """Waits for the requests in flight."""
        self._syscall(ctypes.c_long(self._calls.destroy), self._handle)


def _address(buffer: bytearray | memoryview) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def _failure(result: int, wanted_bytes: int = 0) -> OSError:
    return OSError(-result, os.strerror(-result)) if result < 0 else short_transfer(result, wanted_bytes)
