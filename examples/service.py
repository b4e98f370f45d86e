"""A small HTTP service: POST a picture, and get the answer as JSON. Its threads share one predictor.

python examples/service.py
curl --data-binary @models/shapes/input.png "localhost:8000/?conf=0.6"
curl --data-binary @models/shapes/input.png localhost:8000/draw -o found.png
"""

import io
import json
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import ncnnpy

MODEL = Path(__file__).parent.parent / "models" / "shapes"
MOST_BYTES = 32 << 20


def server(predict: ncnnpy.Predictor, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            try:
                self.answer()
            except (ncnnpy.InputError, ValueError) as error:
                self.reply(HTTPStatus.BAD_REQUEST, "text/plain", str(error).encode())
            except ncnnpy.Error as error:
                self.reply(HTTPStatus.INTERNAL_SERVER_ERROR, "text/plain", str(error).encode())

        def answer(self) -> None:
            url, length = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
            if not 0 < length <= MOST_BYTES:
                raise ValueError(f"send a picture of up to {MOST_BYTES:,} bytes")
            body, query = self.rfile.read(length), parse_qs(url.query)
            conf = float(query["conf"][0]) if "conf" in query else None
            result = predict(body, conf=conf, classes=query.get("class"))
            if url.path == "/draw":
                result.save(picture := io.BytesIO(), format="png")
                self.reply(HTTPStatus.OK, "image/png", picture.getvalue())
            else:
                self.reply(HTTPStatus.OK, "application/json", json.dumps(result.to_json()).encode())

        def reply(self, status: HTTPStatus, kind: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    with ncnnpy.Predictor(MODEL) as shapes:
        server(shapes, 8000).serve_forever()
