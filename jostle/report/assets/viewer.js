// The episode viewer. Users' text is only ever set as textContent.
"use strict";

const byId = (id) => document.getElementById(id);
const { episodes, exclude } = JSON.parse(byId("data").textContent);
let chosen = null; // An entry of `episodes`.
let loaded = null; // Its file's contents, once they have come.
let frameIndex = 0;

function element(tag, parent, text) {
  const made = parent instanceof SVGElement
    ? document.createElementNS(parent.namespaceURI, tag)
    : document.createElement(tag);
  if (text !== undefined) made.textContent = text;
  return parent.appendChild(made);
}

function choose(episode) {
  chosen?.row.removeAttribute("aria-current");
  chosen = episode;
  loaded = null;
  frameIndex = 0;
  const { row } = episode, list = byId("list");
  row.setAttribute("aria-current", "true");
  const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), row.offsetTop);
  byId("title").textContent = episode.name;
  byId("mark").checked = episode.marked;
  byId("mark").disabled = episode.excluded !== null;
  byId("undo").hidden = episode.excluded === null;
  byId("undo-command").textContent = `${exclude} --undo -- ${episode.quoted}`;
  byId("about").textContent = [
    episode.time,
    episode.split,
    episode.model ? `collected with ${episode.model}` : "imported",
    episode.doubt === null ? "not labelled" : `doubt ${episode.doubt.toFixed(2)}`,
    episode.fault && `ended early: ${episode.fault}`,
    episode.excluded !== null && `excluded${episode.excluded && `: ${episode.excluded}`}`,
  ].filter(Boolean).join(" · ");
  if (episode.damage) return showNothing(episode.damage);
  byId("caption").textContent = "Loading";
  const script = element("script", document.body);
  script.onload = () => script.remove();
  script.onerror = () => {
    script.remove();
    if (episode === chosen) showNothing("Its pictures are missing: keep the folder episodes/ beside this page.");
  };
  script.src = `episodes/${episode.key}.js`;
}

// Each episode's file calls this.
function showEpisode(key, contents) {
  if (key !== chosen.key) return;
  loaded = contents;
  byId("stage").style.aspectRatio = `${loaded.width} / ${loaded.height}`;
  for (const id of ["tags", "actions"]) byId(id).setAttribute("viewBox", `0 0 ${loaded.width} ${loaded.height}`);
  scaleTags();
  byId("frame").max = loaded.frames.length - 1;
  showFrame(frameIndex);
}

// The ids keep their size on the screen, however small the picture is drawn.
function scaleTags() {
  if (loaded) byId("tags").style.setProperty("--pixel", `${loaded.width / byId("stage").clientWidth}px`);
}

function showNothing(why) {
  for (const id of ["photo", "masks", "unsure"]) byId(id).removeAttribute("src");
  for (const id of ["tags", "actions", "objects"]) byId(id).replaceChildren();
  byId("caption").textContent = why;
}

function showFrame(index) {
  frameIndex = Math.max(index, 0);
  if (!loaded) return;
  byId("frame").value = frameIndex = Math.min(frameIndex, loaded.frames.length - 1);
  const frame = loaded.frames[frameIndex], tags = frame.tags ?? [];
  const next = frame.actions.map((action) => ` Next: ${action.text}.`).join("");
  showNothing(`Frame ${frame.number} of ${loaded.count} (${frame.name}).${next}`);
  for (const id of ["photo", "masks", "unsure"]) if (frame[id]) byId(id).src = frame[id];
  for (const [id, x, y] of tags) {
    const text = element("text", byId("tags"), id);
    text.setAttribute("x", x);
    text.setAttribute("y", y);
  }
  for (const action of frame.actions) if (action.ends) drawAction(action);
  listObjects(new Set(tags.map(([id]) => id)));
}

// A push is an arrow, and a grasp its two fingers.
function drawAction({ kind, worked, ends: [[x0, y0], [x1, y1]] }) {
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const off = (x, y, turn) => `${x + 11 * Math.cos(angle + turn)} ${y + 11 * Math.sin(angle + turn)}`;
  const finger = (x, y) => `M${off(x, y, Math.PI / 2)}L${off(x, y, -Math.PI / 2)}`;
  const tips = kind === "push"
    ? `M${off(x1, y1, 2.6)}L${x1} ${y1}L${off(x1, y1, -2.6)}`
    : finger(x0, y0) + finger(x1, y1);
  for (const style of ["outline", worked ? kind : `${kind} failed`]) {
    const path = element("path", byId("actions"));
    path.setAttribute("d", `M${x0} ${y0}L${x1} ${y1}${tips}`);
    path.setAttribute("class", style);
  }
}

function listObjects(inFrame) {
  if (!loaded.objects.length) return;
  const head = element("tr", byId("objects"));
  for (const text of ["id", "trust", "why"]) element("th", head, text);
  for (const { id, confidence, reason, color } of loaded.objects) {
    const row = element("tr", byId("objects"));
    row.classList.toggle("absent", !inFrame.has(id));
    element("td", row, id).style.borderLeftColor = `rgb(${color})`;
    element("td", row, confidence.toFixed(2)).className = "number";
    element("td", row, reason);
  }
}

// All pages on disk may share one storage. The name and the time tell one store's episode from another's, in any report of it.
const markKey = ({ name, created }) => `jostle mark ${created} ${name}`;

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    byId("unsaved").hidden = false;
  }
}

function setMark(episode, marked) {
  episode.marked = marked;
  withStorage((storage) => marked ? storage.setItem(markKey(episode), "x") : storage.removeItem(markKey(episode)));
}

function loadMarks() {
  for (const episode of episodes) {
    episode.marked = Boolean(withStorage((storage) => storage.getItem(markKey(episode))));
    if (episode.marked && episode.excluded !== null) setMark(episode, false); // It has been done.
  }
  showMarks();
}

function showMarks() {
  for (const { row, marked } of episodes) row.classList.toggle("marked", marked);
  const names = episodes.filter((episode) => episode.marked).map((episode) => episode.quoted);
  byId("mark").checked = Boolean(chosen?.marked);
  byId("marked").hidden = !names.length;
  byId("command").textContent = [exclude, "--", ...names].join(" ");
}

function stepEpisode(step) {
  const listed = episodes.filter((episode) => !episode.row.hidden);
  const next = listed[listed.indexOf(chosen) + step];
  if (next) choose(next);
}

for (const episode of episodes) {
  episode.row = element("li", byId("list"));
  element("span", episode.row, episode.name);
  const state = episode.excluded !== null ? "excluded" : episode.doubt?.toFixed(2) ?? "no labels";
  element("span", episode.row, state);
  episode.row.onclick = () => choose(episode);
}

byId("find").oninput = ({ target }) => {
  const wanted = target.value.toLowerCase();
  for (const { row, name } of episodes) row.hidden = !name.toLowerCase().includes(wanted);
};
byId("frame").oninput = ({ target }) => showFrame(Number(target.value));
byId("mark").onchange = ({ target }) => {
  setMark(chosen, target.checked);
  showMarks();
};
byId("unmark").onclick = () => {
  for (const episode of episodes) setMark(episode, false);
  showMarks();
};
addEventListener("resize", scaleTags);
addEventListener("storage", loadMarks); // Another tab has changed them.
for (const box of document.querySelectorAll("[data-layers]")) {
  box.onchange = () => {
    for (const id of box.dataset.layers.split(" ")) byId(id).toggleAttribute("hidden", !box.checked);
  };
  box.onchange(); // A reload may keep the box as it was.
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.altKey || event.metaKey) return;
  const typing = event.target === byId("find");
  // Elsewhere, up and down scroll the page.
  const inViewer = byId("viewer").contains(event.target);
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const box = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  const step = { j: 1, k: -1 }[key] ?? (inViewer && { ArrowDown: 1, ArrowUp: -1 }[key]);
  if (typing && key === "Enter") {
    byId("viewer").focus({ preventScroll: true });
    if (chosen.row.hidden) stepEpisode(1);
  } else if (typing && key !== "ArrowDown" && key !== "ArrowUp") return;
  else if (step) stepEpisode(step);
  else if (key === "ArrowRight" || key === "ArrowLeft") showFrame(frameIndex + (key === "ArrowRight" ? 1 : -1));
  else if (box) box.click();
  else return;
  event.preventDefault();
});

loadMarks();
choose(episodes[0]);
