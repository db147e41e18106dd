#!/usr/bin/python3
"""Mocks IP cameras: GStreamer's RTSP server on loopback, playing raw H.264 files in real time.

File N is served at rtsp://127.0.0.1:PORT/N, from 0, and loops. As with a real camera, playback continues whether or not
a client is connected. Each file needs access unit delimiters and no B-frames. The first line printed is the
port, and the Unix time of the first frame.
"""

import argparse
import itertools
import threading
import time
from pathlib import Path

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

DELIMITER = b"\x00\x00\x00\x01\x09"
PIPELINE = (
    "( appsrc name=frames is-live=true do-timestamp=true format=time "
    "caps=video/x-h264,stream-format=byte-stream,alignment=au ! rtph264pay name=pay0 )"
)


class MockCamera:
    def __init__(self, file: Path) -> None:
        self.frames = [DELIMITER + frame for frame in file.read_bytes().split(DELIMITER)[1:]]
        self.clients: list[Gst.Element] = []
        self.factory = GstRtspServer.RTSPMediaFactory()
        self.factory.set_launch(PIPELINE)
        self.factory.connect("media-configure", self.add_client)

    def add_client(self, _: GstRtspServer.RTSPMediaFactory, media: GstRtspServer.RTSPMedia) -> None:
        client = media.get_element().get_by_name("frames")
        self.clients.append(client)
        media.connect("unprepared", lambda _: self.clients.remove(client))

    def play_frames(self, start_s: float, fps: float, lose_every: int) -> None:
        for index, frame in enumerate(itertools.cycle(self.frames)):
            time.sleep(max(0.0, start_s + index / fps - time.time()))
            is_dropped = lose_every and index % lose_every == 2
            for client in [] if is_dropped else list(self.clients):
                client.emit("push-buffer", Gst.Buffer.new_wrapped(frame))


def require_login(server: GstRtspServer.RTSPServer, cameras: list[MockCamera], login: str) -> None:
    token = GstRtspServer.RTSPToken()
    token.set_string("media.factory.role", "viewer")
    auth = GstRtspServer.RTSPAuth()
    auth.add_basic(GstRtspServer.RTSPAuth.make_basic(*login.split(":", 1)), token)
    server.set_auth(auth)
    role = "viewer, media.factory.access=true, media.factory.construct=true"
    for camera in cameras:
        camera.factory.add_role_from_structure(Gst.Structure.new_from_string(role))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--fps", type=float, required=True)
    parser.add_argument("--port", default="0")
    parser.add_argument("--login", help="user:password")
    parser.add_argument("--wait", type=float, default=0.0, help="seconds before the first frame")
    parser.add_argument("--lose-every", type=int, default=0, help="drop the third of every N frames")
    arguments = parser.parse_args()

    Gst.init(None)
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service=arguments.port)
    cameras = [MockCamera(file) for file in arguments.files]
    if arguments.login:
        require_login(server, cameras, arguments.login)
    server.attach(None)
    start_s = time.time() + arguments.wait
    for number, camera in enumerate(cameras):
        server.get_mount_points().add_factory(f"/{number}", camera.factory)
        playback = (start_s, arguments.fps, arguments.lose_every)
        threading.Thread(target=camera.play_frames, args=playback, daemon=True).start()
    print(f"serving on port {server.get_bound_port()} from {start_s}", flush=True)
    GLib.MainLoop().run()


if __name__ == "__main__":
    main()
