// The search for a class, and the map's controls. The page can be read without them.
// Users' text is only ever moved by `textContent`, so that it stays text.
"use strict";

const search = document.getElementById("search");
const choice = document.getElementById("choice");
const map = document.querySelector("#map svg");
const reading = document.getElementById("reading");
const classes = [...document.querySelectorAll("#classes details")];
const dots = [...map.querySelectorAll("circle")];
const hint = reading.textContent;
// A finger is far wider than a dot, so a tap takes the nearest dot within so many pixels.
const REACH = 24;

// Drop case, accents and underscores, so that "top up" finds "Top_Up".
function plain(text) {
  return text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").replaceAll("_", " ").toLowerCase();
}

// List only the classes whose names hold every word of the search.
function filterClasses() {
  const words = plain(search.value).split(" ").filter(Boolean);
  let nFound = 0;
  for (const entry of classes) {
    const name = plain(entry.querySelector(".name bdi").textContent);
    const isFound = words.every((word) => name.includes(word));
    entry.classList.toggle("filtered", !isFound);
    nFound += isFound;
  }
  const summary = `Found ${nFound} of the ${classes.length} listed classes.`;
  document.getElementById("matches").textContent = words.length ? summary : "";
}

// Open the class that a link leads to, even if the search has hidden it.
function openClass(link) {
  search.value = "";
  filterClasses();
  document.querySelector(link.hash).open = true;
}

// Light up the dots that have this tag, and dim the others. An empty tag shows all.
function lightUp(tag) {
  choice.value = tag;
  map.classList.toggle("dimmed", tag !== "");
  for (const mark of map.querySelectorAll("circle, g")) {
    mark.classList.toggle("lit", mark.classList.contains(tag));
  }
  const lit = dots.filter((dot) => dot.classList.contains("lit"));
  map.append(...lit); // The last shapes are drawn on top.
  const summary = `${choice.selectedOptions[0].text}: ${lit.length} of the dots.`;
  document.getElementById("lit").textContent = tag ? summary : "";
  read(null);
}

// Find the dot nearest to a tap. A lit dot within reach comes before a dim one.
function findDot(event) {
  const near = dots
    .map((dot) => {
      const box = dot.getBoundingClientRect();
      const x = box.x + box.width / 2 - event.clientX;
      const y = box.y + box.height / 2 - event.clientY;
      return { dot, distance: Math.hypot(x, y) };
    })
    .filter(({ distance }) => distance <= REACH)
    .sort((a, b) => a.distance - b.distance)
    .map(({ dot }) => dot);
  return near.find((dot) => dot.classList.contains("lit")) ?? near[0];
}

// Mark a dot, and print its row under the map.
function read(dot) {
  map.querySelector(".read")?.classList.remove("read");
  reading.textContent = dot ? dot.textContent : hint;
  if (dot) {
    dot.classList.add("read");
    map.append(dot);
    reading.scrollIntoView({ block: "nearest" });
  }
}

search.addEventListener("input", filterClasses);
choice.addEventListener("change", () => lightUp(choice.value));
map.addEventListener("click", (event) => read(findDot(event)));
for (const link of document.querySelectorAll("a[href^='#class-']")) {
  link.addEventListener("click", () => openClass(link));
}
for (const button of document.querySelectorAll("[data-lights]")) {
  button.addEventListener("click", () => {
    lightUp(button.dataset.lights);
    document.getElementById("map").scrollIntoView();
  });
}
document.body.classList.add("scripted");
