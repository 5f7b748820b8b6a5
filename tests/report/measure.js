// Lists the text in each frame that overlaps other text, is cut off, or is too small to read.
function faultsOf(frame) {
  const page = frame.contentDocument, faults = [], boxes = [];
  page.querySelectorAll("details").forEach((details) => (details.open = true));
  if (page.documentElement.scrollWidth > frame.clientWidth) faults.push("the page scrolls sideways");
  const texts = page.createTreeWalker(page.body, NodeFilter.SHOW_TEXT), range = page.createRange();
  while (texts.nextNode()) {
    const node = texts.currentNode, text = node.data.trim();
    const limit = (node.parentElement.closest("foreignObject, article") ?? page.body).getBoundingClientRect();
    range.selectNode(node);
    for (const box of text ? range.getClientRects() : []) {
      const outside = box.left < limit.left - 1 || box.right > limit.right + 1 || box.bottom > limit.bottom + 1;
      if (outside && !node.parentElement.closest("section > * .scroll:not(article *), main > details")) faults.push(`cut: ${text}`);
      if (box.height < 9) faults.push(`tiny: ${text}`);
      if (!outside) boxes.push({ box, text });
    }
  }
  boxes.sort((a, b) => a.box.top - b.box.top);
  boxes.forEach(({ box, text }, i) => {
    for (let j = i + 1; j < boxes.length && boxes[j].box.top < box.bottom - 2; j++) {
      const other = boxes[j].box;
      if (other.left < box.right - 1 && box.left < other.right - 1) faults.push(`overlap: ${text} | ${boxes[j].text}`);
    }
  });
  return { faults: faults.slice(0, 10), texts: boxes.length };
}
onload = () => (document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(faultsOf)));
