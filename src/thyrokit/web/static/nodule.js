// The nodule page: its two ways of giving findings, and several nodules.

import { patientForm } from "./live.js";

const list = document.getElementById("nodules");
const add = document.getElementById("add");

const { form, refresh } = patientForm((values) => {
  list.replaceChildren();
  addNodule();
  showMode(values.mode ?? mode);
});
let mode = "findings";

function showMode(chosen) {
  mode = form.elements.mode.value = chosen;
  for (const name of ["findings", "report"]) {
    const part = document.getElementById(name);
    part.hidden = part.disabled = name !== mode;
  }
  form.querySelector("button[data-example]").dataset.example = document.getElementById(mode).dataset.example;
}

// A nodule keeps its number when another is removed, so that it is never mistaken for that one.
function addNodule() {
  let number = 1;
  while (list.querySelector(`[data-number="${number}"]`)) number += 1;
  const nodule = document.getElementById("blank").content.firstElementChild.cloneNode(true);
  nodule.dataset.number = number;
  nodule.querySelector("summary").textContent = `Nodule ${number}`;
  for (const control of nodule.querySelectorAll("[name]")) control.name = control.name.replace("#", number);
  for (const other of list.children) other.open = false;
  list.insertBefore(nodule, list.children[number - 1] ?? null);
  add.disabled = list.children.length >= Number(list.dataset.most);
  return nodule;
}

add.addEventListener("click", () => addNodule().querySelector("input").focus());

list.addEventListener("click", (event) => {
  if (!event.target.matches("[data-remove]")) return;
  event.target.closest(".nodule").remove();
  if (list.children.length === 1) list.firstElementChild.open = true;
  add.disabled = false;
  add.focus();
  refresh();
});

// This runs before the form is sent.
form.addEventListener(
  "input",
  ({ target }) => {
    if (target.name === "mode") showMode(target.value);
    if (target.type !== "checkbox" || !target.checked) return;
    for (const other of form.querySelectorAll(`[name="${target.name}"]`)) {
      if (other !== target && ("alone" in target.dataset || "alone" in other.dataset)) other.checked = false;
    }
  },
  { capture: true },
);

addNodule();
showMode(form.elements.mode.value);
