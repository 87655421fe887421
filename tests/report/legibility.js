// Lists the text that is too small, too faint (WCAG's 4.5 to 1), cut off, or over other text in a chart.
for (const details of document.querySelectorAll("details")) details.open = true;

function luminance(color) {
  const [r, g, b] = color.match(/[\d.]+/g).map((value) => value / 255)
    .map((value) => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

function behind(element) {
  const color = getComputedStyle(element).backgroundColor;
  return color === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : luminance(color);
}

const faults = [], inCharts = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (texts.nextNode()) {
  const element = texts.currentNode.parentElement, text = texts.currentNode.data.trim();
  const box = element.getBoundingClientRect(), style = getComputedStyle(element), svg = element.closest("svg");
  if (!text || !box.width) continue;
  const check = (good, fault) => good || faults.push(`${fault}: ${text}`);
  const matrix = svg ? element.getScreenCTM() : { a: 1, b: 0 };
  check(parseFloat(style.fontSize) * Math.hypot(matrix.a, matrix.b) >= 10.5, "small");
  check(box.left >= 0 && box.right <= document.documentElement.clientWidth, "off the screen");
  if (element.closest("#stage")) continue; // White in a black outline, on a photograph.
  const [low, high] = [luminance(svg ? style.fill : style.color), behind(element)].sort((a, b) => a - b);
  check((high + 0.05) / (low + 0.05) >= 4.5, "faint");
  if (svg) {
    const frame = svg.getBoundingClientRect();
    const overlap = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]) > 3;
    check(box.left >= frame.left - 1 && box.right <= frame.right + 1, "cut off");
    check(!inCharts.some((other) => overlap(box, other, "left", "right") && overlap(box, other, "top", "bottom")), "covered");
    inCharts.push(box);
  }
}
return { faults, inCharts: inCharts.length, paper: behind(document.body) };
