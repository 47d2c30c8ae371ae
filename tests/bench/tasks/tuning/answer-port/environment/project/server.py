from http.server import HTTPServer, SimpleHTTPRequestHandler

import config

HTTPServer((config.HOST, config.PORT), SimpleHTTPRequestHandler).serve_forever()
