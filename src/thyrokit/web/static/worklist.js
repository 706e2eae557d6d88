// The worklist page. The files stay in this page, which sends them again whenever a setting changes.

import { ask, element, live, post } from "./live.js";

const byId = (id) => document.getElementById(id);
const form = byId("form");
const result = byId("result");
const invitation = byId("names").textContent;

let files = [];
let columns = new Map();
let key = ""; // of the worklist that the server holds for this page
let view = {};
let showRows;

async function forget() {
  const held = key;
  key = "";
  if (held) await post("/worklist/forget", new URLSearchParams({ key: held }), { keepalive: true }).catch(() => {});
}

async function send() {
  await forget();
  const sent = files;
  if (!sent.length) return {};
  const most = Number(form.dataset.most);
  if (sent.reduce((sum, file) => sum + file.size, 0) > most) {
    throw new Error(`This is larger than ${most / 2 ** 20} MiB. Split it, or use the command line.`);
  }
  // Read once: the file on disk may have changed by the time that a setting does.
  const contents = await Promise.all(sent.map((file) => (file.contents ??= file.arrayBuffer())));
  const settings = {
    ...Object.fromEntries(new FormData(form)),
    files: sent.map((file) => [file.name, file.size]),
    columns: Object.fromEntries(columns),
  };
  const answer = await ask("/worklist", new Blob([JSON.stringify(settings), "\n", ...contents]));
  key = answer.key ?? "";
  return answer;
}

const upload = live(result, send, {
  shown(answer) {
    if (!answer.key) return;
    view = {};
    showRows = live(byId("rows"), async () => {
      const filters = Object.fromEntries(new FormData(byId("view")));
      return (await held("/worklist/rows", { ...filters, ...view })).json();
    });
    showRows();
  },
});

// A request about the held worklist. If that has expired, the files are sent again.
async function held(path, fields) {
  try {
    return await post(path, new URLSearchParams({ ...fields, key }));
  } catch (error) {
    if (error.status === 410 && !result.hasAttribute("aria-busy")) {
      byId("dialog").close();
      upload();
    }
    throw error;
  }
}

function choose(chosen) {
  byId("dialog").close();
  files = [...chosen];
  columns = new Map();
  byId("names").textContent = files.map((file) => file.name).join(", ") || invitation;
  form.classList.toggle("filled", files.length > 0);
  upload();
}

let row;
const showReport = live(byId("report"), async () => (await held("/worklist/report", { row })).json());

async function download(button) {
  const format = byId("format").value;
  const field = button.parentElement;
  field.querySelector(".problem")?.remove();
  Object.assign(button, { disabled: true, textContent: "Writing…" });
  try {
    const href = URL.createObjectURL(await (await held("/worklist/download", { format })).blob());
    const name = `worklist.${format === "fhir" ? "fhir.json" : format}`;
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    field.append(element("p", "problem", error.message));
  }
  Object.assign(button, { disabled: false, textContent: "Download" });
  if (document.activeElement === document.body) button.focus({ preventScroll: true });
}

form.addEventListener("input", ({ target }) => {
  if (target.id !== "files") return upload();
  choose(target.files);
  target.value = ""; // so that choosing the same file again reads it again
});
form.addEventListener("reset", () => choose([]));
byId("example").addEventListener("click", async () => {
  form.reset();
  choose([new File([await (await fetch("/static/example.csv")).blob()], "made-up-example.csv")]);
});
byId("close").addEventListener("click", () => byId("dialog").close());

result.addEventListener("input", ({ target }) => {
  if ("header" in target.dataset) {
    if (target.value) columns.set(target.dataset.header, target.value);
    else columns.delete(target.dataset.header);
    upload();
  } else if (target.name) {
    delete view.page;
    showRows();
  }
});
result.addEventListener("click", ({ target }) => {
  const { sort, page, row: opened } = target.closest("[data-sort], [data-page], [data-row]")?.dataset ?? {};
  if (target.closest("[aria-busy]")) return;
  if (target.id === "download") download(target);
  if (sort || page) {
    view = sort ? { sort } : { ...view, page };
    showRows();
    if (page) byId("view").scrollIntoView();
  }
  if (opened) {
    row = opened;
    byId("report").replaceChildren();
    byId("dialog").showModal();
    showReport();
  }
});

document.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) choose(event.dataTransfer.files);
});
addEventListener("pagehide", forget);
