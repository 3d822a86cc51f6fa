"""Answers each request with its own head. It also plays a proxy, a redirect and a stream that waits."""

import http.server
import ssl
import sys
import threading

released = threading.Event()


class Echo(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        lines = [self.requestline, *(f"{name.lower()}: {value}" for name, value in self.headers.items())]
        text = "\n".join([*lines, f"peer: {self.client_address[1]}", f"body: {len(body)}", ""]).encode()
        if self.path.endswith("/release"):
            released.set()
        if self.path.endswith("/large"):
            text = bytes(range(251)) * 40_000
        first = b"data: first\n" if "x-wait" in self.headers else b""
        authorization = self.headers.get("authorization")
        self.send_response(int(self.headers.get("x-status", 200)), authorization)
        self.send_header("content-length", len(first + text))
        self.send_header("location", "/moved")
        self.send_header("x-seen", authorization)
        self.end_headers()
        if first:
            self.wfile.write(first)
            released.wait()
        self.wfile.write(text)

    do_GET = do_POST = answer

    def do_CONNECT(self):
        self.send_response(200 if "proxy-authorization" in self.headers else 407)
        self.end_headers()
        print(self.requestline, self.headers.get("proxy-authorization"))

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Echo)
server.handle_error = lambda *_: None
if sys.argv[1:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[1:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port)
server.serve_forever()
