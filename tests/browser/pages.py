"""A report in headless Chromium, worked with the pointer and the keys as a person would."""
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By

FRAME_HEIGHT = 18
LANE_HEIGHT = 20
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def start_chromium(folder):
    """It keeps its profile in the folder."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + [f"--user-data-dir={folder}"] + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class Page:
    def __init__(self, driver, path, size=(1400, 900), scheme="light", view=""):
        self.driver = driver
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False})
        self.set_system_scheme(scheme)
        if view:
            driver.get("about:blank")
        driver.get(path.as_uri() + view)
        self.settle()

    def set_system_scheme(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def settle(self):
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.find(selector).text

    def click(self, selector):
        self.find(selector).click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def table(self):
        """Self and total percentages by name, in the order shown."""
        return {name: (float(own.strip("<%")), float(total.strip("<%")))
                for own, total, name, _ in self.rows("#functions")}

    def rows(self, selector):
        """The text of each cell."""
        return self.script("return [...document.querySelectorAll(arguments[0] + ' tr')]"
                           ".map(row => [...row.cells].map(cell => cell.textContent))", selector)

    def value(self, selector):
        return self.find(selector).get_property("value")

    def back(self):
        self.driver.back()
        self.settle()

    def scroll(self, rows):
        self.script("arguments[0].scrollTop = arguments[1]", self.find("#flame-scroller"),
                    rows * FRAME_HEIGHT)
        self.settle()

    def column(self, across):
        """The names of the frames in view at that part of the width, from the top."""
        return self.script(
            "const [canvas, across, step] = arguments;"
            "const box = canvas.getBoundingClientRect();"
            "const tip = document.getElementById('tooltip'), names = [];"
            "for (let y = step / 2; y < box.height; y += step) {"
            "  canvas.dispatchEvent(new PointerEvent('pointermove',"
            "    {clientX: box.x + across * box.width, clientY: box.y + y}));"
            "  if (!tip.hidden) names.push(tip.firstChild.textContent);"
            "}"
            "canvas.dispatchEvent(new PointerEvent('pointerleave'));"
            "return names", self.find("#flame"), across, FRAME_HEIGHT)

    def click_row(self, name):
        self.click(f"#functions tr:nth-child({list(self.table()).index(name) + 1})")

    def point(self, selector, across, down, actions=None):
        """Moves to that part of the element's width, and that many pixels from its top."""
        box = self.script("return arguments[0].getBoundingClientRect()", self.find(selector))
        actions = actions or ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(
            round(box["x"] + across * box["width"]), round(box["y"] + down))
        return actions

    def frame(self, across, row):
        """The lines of the tooltip at that place in the flame graph."""
        self.point("#flame", across, (row + 0.5) * FRAME_HEIGHT).perform()
        return self.text("#tooltip").splitlines()

    def name(self, across, row):
        return self.frame(across, row)[0]

    def click_frame(self, across, row):
        self.point("#flame", across, (row + 0.5) * FRAME_HEIGHT).click().perform()
        self.settle()

    def colour(self, across, row, selector="#flame", row_height=FRAME_HEIGHT):
        """Of a canvas near the bottom of that row, below any text."""
        return "#%02x%02x%02x" % tuple(self.script(
            "const [canvas, across, y] = arguments;"
            "const copy = document.createElement('canvas').getContext('2d');"
            "copy.drawImage(canvas, -Math.floor(across * canvas.width), -y);"
            "return [...copy.getImageData(0, 0, 1, 1).data]",
            self.find(selector), across, (row + 1) * row_height - 3)[:3])

    def theme_colour(self, name):
        return self.script("return getComputedStyle(document.body).getPropertyValue(arguments[0])",
                           f"--{name}")

    def lane(self, across, row):
        """The lines of the tooltip at that place in the timeline."""
        self.point("#lanes", across, (row + 0.5) * LANE_HEIGHT).perform()
        return [line.strip() for line in self.text("#tooltip").splitlines()]

    def drag(self, selector, start, end):
        actions = self.point(selector, start, 10).click_and_hold()
        self.point(selector, end, 10, actions).release().perform()
