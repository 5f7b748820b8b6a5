"""The parts of the page. Marks are SVG, and the browser sets all text, so it fits any screen."""
