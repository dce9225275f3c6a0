"""The example kernel's network: it takes QEMU's frames on a loopback port, and plays the host 192.0.2.1.

usage: python3 tests/system/switch.py [RECEIVER_PORT]

Datagrams to its own UDP port on loopback go to the kernel's stub, and cores go to `ktinspect receive` on loopback.
"""
import random
import select
import socket
import struct
import sys
import threading

LOOPBACK, GDB_PORT, DUMP_PORT = "127.0.0.1", 7468, 7469
HOST, KERNEL = socket.inet_aton("192.0.2.1"), socket.inet_aton("192.0.2.2")
HOST_MAC, KERNEL_MAC = bytes.fromhex("020000000001"), bytes.fromhex("525400123456")


def checksum(data):
    return -int.from_bytes(data + bytes(len(data) % 2), "big") % 0xffff


def arp(operation, sender=HOST):
    return (KERNEL_MAC if operation == 2 else b"\xff" * 6) + HOST_MAC + struct.pack(
        ">HHHBBH6s4s6s4s", 0x806, 1, 0x800, 6, 4, operation, HOST_MAC, sender, KERNEL_MAC, KERNEL)


def datagram(from_port, to_port, data, sender=HOST):
    udp = struct.pack(">HHH", from_port, to_port, 8 + len(data))
    udp += struct.pack(">H", checksum(sender + KERNEL + struct.pack(">HH", 17, 8 + len(data)) + udp + data) or 0xffff) + data
    ip = struct.pack(">BBHHHBB", 0x45, 0, 20 + len(udp), 0, 0, 64, 17)
    return KERNEL_MAC + HOST_MAC + b"\x08\x00" + ip + struct.pack(">H", checksum(ip + sender + KERNEL)) + sender + KERNEL + udp


class Switch(threading.Thread):
    """It drops a share `loss` of the frames each way, and all after the kernel's first `limit`."""

    def __init__(self, receiver_port=None):
        super().__init__(daemon=True)
        self.receiver_port, self.loss, self.limit, self.random = receiver_port, 0, float("inf"), random.Random(1)
        self.frames, self.dropped, self.faults, self.clients = [], 0, [], set()
        self.listener, self.qemu = socket.create_server((LOOPBACK, 0)), None
        self.gdb, self.dumps = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
        self.gdb.bind((LOOPBACK, 0))
        self.dumps.bind((LOOPBACK, 0))
        self.port, self.gdb_port = self.listener.getsockname()[1], self.gdb.getsockname()[1]
        self.start()

    def drops(self):
        is_lost = self.random.random() < self.loss or len(self.frames) > self.limit
        self.dropped += is_lost
        return is_lost

    def send(self, frame):
        if len(frame) > 1514:
            self.faults.append(f"a frame of {len(frame)} bytes")
        elif not self.drops():
            self.qemu.sendall(struct.pack(">I", len(frame)) + frame)

    def take(self, frame):
        self.frames.append(frame)
        if self.drops():
            return
        if frame[12:14] == b"\x08\x06":
            if frame[20:22] == b"\x00\x01" and frame[38:42] == HOST:
                self.send(arp(2))
            return
        ip, udp = frame[14:34], frame[34:]
        from_port, to_port, size = struct.unpack(">HHH", udp[:6])
        if (frame[:14], ip[:4], ip[12:], size) != (HOST_MAC + KERNEL_MAC + b"\x08\x00", struct.pack(">HH", 0x4500, 20 + len(udp)),
                                                   KERNEL + HOST, len(udp)) or \
                checksum(ip) or checksum(ip[12:] + struct.pack(">HH", 17, size) + udp):
            self.faults.append(frame.hex())
        elif from_port == GDB_PORT and to_port in self.clients:
            self.gdb.sendto(udp[8:], (LOOPBACK, to_port))
        elif to_port == DUMP_PORT and self.receiver_port:
            self.dumps.sendto(udp[8:], (LOOPBACK, self.receiver_port))

    def carry(self):
        stream = b""
        while True:
            ready = select.select([self.qemu, self.gdb, self.dumps], [], [])[0]
            if self.gdb in ready:
                data, (_, port) = self.gdb.recvfrom(65536)
                self.clients.add(port)
                self.send(datagram(port, GDB_PORT, data))
            if self.dumps in ready:
                self.send(datagram(DUMP_PORT, DUMP_PORT, self.dumps.recv(65536)))
            if self.qemu in ready:
                if not (more := self.qemu.recv(65536)):
                    return
                stream += more
                while len(stream) >= (end := 4 + int.from_bytes(stream[:4], "big")):
                    self.take(stream[4:end])
                    stream = stream[end:]

    def run(self):
        with self.listener, self.gdb, self.dumps, self.listener.accept()[0] as self.qemu:
            self.qemu.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                self.carry()
            except ConnectionError:
                pass  # QEMU has gone.


if __name__ == "__main__":
    switch = Switch(int(sys.argv[1]) if sys.argv[1:] else DUMP_PORT)
    print(f"Run the kernel with --net {switch.port}. Its stub is at udp:{LOOPBACK}:{switch.gdb_port}", flush=True)
    switch.join()
