"""The binary protocol, byte by byte."""

import random
import socket
import struct
import unittest

import numpy as np
from harness import CALL, END, HEADER, HELLO, SCALE, TOTAL, ServerTest, floats, frame, kernel, outputs, padded, tensor

TRANSPORTS = ("tcp", "udp", "unix")


class Binary(ServerTest):
    WORDS = (
        *SCALE,
        *TOTAL,
        *kernel("tally", "slot=0"),
        *kernel("gather"),
        *kernel("iota", "n=1"),
        *kernel("evens", "n=1", "x=random:2", "bias=null", "y=zeros:2"),
        *kernel("count_calls"),
        *kernel("count_nulls", "x=null"),
        *kernel("count_nulls_in", "nulls=zeros", "x=null", "--bind", "nulls"),
        *kernel("twice", "n=1", "y=null"),
    )

    def test_every_transport_answers_with_id_route_and_time(self):
        for transport in TRANSPORTS:
            reply = self.peer("scale", transport).call(None, floats(1, 2, 3), None, id=2**63 + 5)
            self.assertEqual((outputs(reply), reply.id, reply.route), ([[3, 5, 7]], 2**63 + 5, 1))
            self.assertTrue(0 < reply.nanoseconds < 60e9)

    def test_hello_describes_the_unbound_parameters(self):
        ports = struct.iter_unpack("<BBBBI56s", self.peer().hello("total").body)
        described = [(name.rstrip(b"\0"), kind, rank, role) for kind, rank, _, role, _, name in ports]
        self.assertEqual(described, [(b"n", 4, 0, 0), (b"x", 10, 1, 0), (b"return", 10, 0, 1)])
        self.assert_refused(self.peer().hello("sacle"), "unknown", "only scale, total")

    def test_sizes_may_change_from_call_to_call(self):
        peer = self.peer("scale")
        for count in (3, 3, 0, 5, 300_000, 3):
            x = np.arange(count, dtype=np.float32)
            self.assertEqual(outputs(peer.call(None, x, None)), [(2 * x + 1).tolist()])

    def test_a_large_reply_waits_unchanged_while_others_are_served(self):
        slow, other, x = self.peer("scale", "unix"), self.peer("scale"), np.arange(2_000_000, dtype=np.float32)
        slow.send(slow.request(None, x, None))
        slow.socket.recv(1, socket.MSG_PEEK)
        self.assertEqual(outputs(other.call(None, -x, None)), [(1 - 2 * x).tolist()])
        self.assertEqual(outputs(slow.receive()), [(2 * x + 1).tolist()])

    def test_pipelined_frames_may_be_cut_anywhere(self):
        peer, cuts = self.peer("scale"), random.Random(1)
        data = b"".join(peer.request(None, floats(i), None, id=i + 1) for i in range(300))
        while data:
            size = cuts.choice([1, 7, 48, 1000])
            peer.send(data[:size])
            data = data[size:]
        peer.socket.shutdown(socket.SHUT_WR)
        answers = [(reply.id, outputs(reply)) for reply in iter(peer.receive, None)]
        self.assertEqual(answers, [(i + 1, [[2 * i + 1]]) for i in range(300)])

    def test_bad_arguments_leave_the_connection_usable(self):
        peer, x = self.peer("scale"), floats(1, 2, 3)
        lying = padded(struct.pack("<BBxxII", 10, 1, 16, 1000)) + bytes(16)
        overlong = padded(struct.pack("<BBxxII", 10, 1, 2**32 - 16, 2**30 - 4))
        shape_alone = padded(struct.pack("<BBxxII", 10, 1, 0, 3))
        for request, status, cause in [
            (peer.request(4, x, None), "argument", "'x' is f32[3], and needs to be f32[4], with n = 4"),
            (peer.request(2, x, None), "argument", "sizes disagree"),
            (peer.request(None, x, floats(0)), "argument", "sizes disagree"),
            (peer.request(-1, x, None), "argument", "negative"),
            (peer.request(2.5, x, None), "argument", "whole number"),
            (peer.request(None, x.astype("f8"), None), "argument", "needs elements of f32, and was given f64"),
            (peer.request(3, None, None), "argument", "missing its argument 'x'"),
            (peer.request(None, x), "argument", "takes 3"),
            (peer.request(None, x, None, kernel=99), "unknown", "number 99"),
            (frame(CALL, tensor(None) + lying + tensor(None), count=3), "malformed", "16 bytes"),
            (frame(CALL, tensor(None) + overlong + tensor(None), count=3), "malformed", "cut short"),
            (frame(CALL, tensor(None) + shape_alone + tensor(None), count=3), "argument", "needs data"),
            (frame(CALL, tensor(None) + tensor(x) + bytes(32), count=3), "malformed", "follow the last"),
            (frame(HELLO, b"x" * 16), "malformed", "zero byte"),
        ]:
            with self.subTest(cause):
                self.assert_refused(peer.ask(request), status, cause)
                self.assertEqual(outputs(peer.call(3, x, None)), [[3, 5, 7]])

    def test_bad_framing_ends_the_connection_after_earlier_answers(self):
        for data, cause in [
            (b"GET / HTTP/1.1\r\n" * 4, "for HTTP see --http"),
            (frame(CALL, version=2), "version 2"),
            (frame(9), "kind 9"),
            (frame(CALL, size=47), "cannot be 47"),
            (frame(CALL, bytes(8), size=1024), "ended 56 bytes into a frame"),
        ]:
            peer = self.peer("scale")
            peer.send(peer.request(None, floats(1), None) + data)
            peer.socket.shutdown(socket.SHUT_WR)
            answer, farewell = iter(peer.receive, None)
            self.assertEqual((outputs(answer), farewell.id), ([[3]], 0))
            self.assert_refused(farewell, "malformed", cause)

    def test_subscript_out_of_range_names_the_line(self):
        peer = self.peer("gather")
        self.assert_refused(peer.call(None, None, np.int32([0, 2]), floats(5, 6), None), "check", "served.c:25")
        self.assertEqual(outputs(peer.call(None, None, np.int32([1, 0]), floats(5, 6), None)), [[6, 5]])

    def test_a_small_request_cannot_ask_for_a_huge_reply(self):
        self.assert_refused(self.peer("iota").call(2**31 - 1, None), "too_large", "67108864")
        self.assert_refused(self.peer("iota", "udp").call(20_000, None), "too_large", "65504")

    def test_outputs_show_nothing_of_earlier_replies(self):
        self.peer("scale").call(None, floats(*[9] * 8), None)
        peer = self.peer("evens")
        self.assertEqual(outputs(peer.call(2, floats(1, 2, 3, 4), None, None)), [[1, 0, 3]])
        self.assertEqual(outputs(peer.call(2, floats(1, 2, 3, 4), floats(10), None)), [[11, 0, 13]])

    def test_each_stream_has_its_own_state(self):
        peers = [self.peer("total", transport) for transport in TRANSPORTS * 2]
        for step in range(3):
            for number, peer in enumerate(peers):
                for stream in (0, 1):
                    reply = peer.call(None, floats(number, stream), stream=stream, step=step, id=step + 1)
                    self.assertEqual(outputs(reply), [(step + 1) * (number + stream)])

    def test_state_is_found_wherever_it_hides(self):
        for name, args in (("tally", [0]), ("count_calls", []), ("count_nulls", [None]), ("count_nulls_in", [None])):
            first, second = self.peer(name), self.peer(name)
            counts = [outputs(peer.call(*args, step=step)) for step in range(2) for peer in (first, second)]
            self.assertEqual(counts, [[1], [1], [2], [2]])

    def test_an_array_that_is_written_only_for_null_comes_back(self):
        self.assertEqual(outputs(self.peer("twice").call(None, floats(1, 2), None)), [[2, 4], []])

    def test_a_stream_takes_its_steps_in_order(self):
        peer = self.peer("tally")
        self.assert_refused(peer.call(0, step=1), "stream", "state is gone")
        self.assertEqual(outputs(peer.call(0, step=0)), [1])
        for step in (0, 2):
            reply = peer.call(0, step=step)
            self.assert_refused(reply, "stream", "whose next is step 1")
            self.assertEqual(reply.step, 1)
        self.assert_refused(peer.call(0.5, step=1), "argument", "whole number")
        self.assertEqual(outputs(peer.call(0, step=1)), [2])
        self.assert_refused(peer.call(4, step=2), "check", "the stream has ended")
        self.assertEqual(outputs(peer.call(0, step=0)), [1])
        self.assertEqual(peer.ask(frame(END, **peer.fields)).status, "ok")
        self.assertEqual(outputs(peer.call(0, step=0)), [1])

    def test_a_repeated_datagram_does_not_advance_the_state(self):
        peer = self.peer("tally", "udp")
        first, second = peer.request(0, step=0, id=1), peer.request(0, step=1, id=2)
        self.assertEqual([outputs(peer.ask(data)) for data in (first, first, second, second)], [[1], [1], [2], [2]])
        self.assertEqual(peer.ask(first).status, "stream")
        self.assertEqual(outputs(peer.call(0, step=2, id=3)), [3])

    def test_udp_is_no_amplifier(self):
        known, stranger = self.peer("iota", "udp"), self.peer(transport="udp")
        request = known.request(10_000, None)
        self.assertGreater(known.ask(request).bytes, 40_000)
        for data in (request, frame(HELLO), frame(CALL, version=9), frame(CALL, size=2**31)):
            reply = stranger.ask(data)
            self.assertEqual(reply.bytes, HEADER.size)
            self.assertNotEqual(reply.status, "ok")
        self.assertEqual(stranger.ask(known.request(1, None, session=reply.session)).status, "session")

    def test_udp_ignores_noise_and_replies(self):
        peer = self.peer("scale", "udp")
        for data in (b"", b"HL", bytes(100), frame(128, **peer.fields)):
            peer.send(data)
        self.assertEqual(peer.call(None, floats(1), None, id=77).id, 77)
        self.assert_refused(peer.ask(peer.request(None, floats(1), None)[:-16]), "malformed", "header says")

    def test_mutated_frames_are_answered_and_harm_no_one(self):
        chance = random.Random(2)
        peer = self.peer("gather")
        valid = peer.request(2, 3, np.int32([0, 2]), floats(5, 6, 7), floats(0, 0))
        for _ in range(2000):
            data = bytearray(valid)
            for _ in range(chance.randint(1, 3)):
                data[chance.randrange(HEADER.size, len(data))] = chance.choice([0, 1, 2, 8, 14, 128, 255])
            self.assertIn(peer.ask(data).status, ("ok", "malformed", "argument", "check", "too_large"))
        self.assertEqual(outputs(peer.ask(valid)), [[5, 7]])
        self.assertEqual(self.server.metric("restarts_total"), 0)


if __name__ == "__main__":
    unittest.main()
