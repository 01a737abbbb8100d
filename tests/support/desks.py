"""The marking desk's server, and TAs who sit at it in Chromium."""

import re
import signal
from urllib.parse import parse_qs, urlsplit

_FOLLOW_LINK = """(href) => {
  document.getElementById("tools").replaceChildren();
  document.getElementById("trail")
    .appendChild(Object.assign(document.createElement("a"), {href})).click();
}"""


class Server:
    """`course mark` in a course, on a free port of this machine."""

    def __init__(self, room, home, *arguments):
        self.room, self.port, self._arguments = room, 0, arguments
        self._folders = {f"JUPYTER_{kind}_DIR": str(home) for kind in ("RUNTIME", "CONFIG", "DATA")}
        self.start()

    def start(self):
        options = ["--no-browser", f"--port={self.port}", *self._arguments]
        self.process = self.room.start("course", "mark", *options, env=self._folders)
        said = ""
        while not (found := re.search(r"http://\S+", said)):
            line = self.process.stdout.readline()
            assert line, said
            said += line
        self.address = found[0]
        parts = urlsplit(self.address)
        self.port, self.token = parts.port, parse_qs(parts.query)["token"][0]
        self.base = f"http://127.0.0.1:{self.port}/desk/"

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.process.communicate()[0]


class Marker:
    """One TA, with a browser profile of their own."""

    def __init__(self, chromium, server, name):
        self.server = server
        self.page = page = chromium.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(30_000)
        self.alarms, self.errors, self.loads = [], [], []
        page.on("console", lambda message: message.text == "7777" and self.alarms.append(page.url))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("load", lambda _: self.loads.append(page.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(server.address)
        page.wait_for_selector("dialog input")
        self.type(name, "Enter")
        page.wait_for_selector("dialog", state="detached")

    def visit(self, *parts):
        """As by a link within the desk, which is quicker than loading the page."""
        address = f"{self.server.base}in/{'/'.join(parts)}"
        if self.page.url.startswith(f"{self.server.base}in/"):
            self.page.evaluate(_FOLLOW_LINK, address)
        else:
            self.page.goto(address)
        self.page.wait_for_selector("#tools button")

    def reload(self):
        self.page.reload()
        self.page.wait_for_selector("#tools button")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text, *keys):
        self.page.keyboard.insert_text(text)
        self.press(*keys)

    def see(self, text, within="body"):
        self.page.locator(within, has_text=text).first.wait_for()

    def text(self, selector):
        return self.page.inner_text(selector)

    def answer(self):
        """The text of the answer on screen, once it is there. None when none is left."""
        self.page.wait_for_selector(".answer, .empty h1")
        return self.text(".answer") if self.page.locator(".answer").count() else None

    def saved(self):
        self.see("All saved", ".save-state")
