// The export dialog, and the command that does the same.

import { call, Lane } from "./api.js";
import { $, counted, make, offer } from "./dom.js";
import { complain, notify, tracked } from "./messages.js";
import * as store from "./state.js";

const { state, choices } = store;
const LOSSLESS = ["png", "tif"];
const UPLOAD_NOTE = "A browser does not tell where a dropped file lies, so run this in its folder.";

const [dialog, form] = [$("export-dialog"), $("export-form")];
const fields = form.elements;
let exports = 0;
let destination = "beside";

function chosenPictures() {
  const lists = { current: [store.currentPicture()], marked: store.markedPictures(), all: state.pictures };
  return lists[fields.scope.value];
}

const requestFor = (pictures) => ({
  edits: pictures.map(({ key }) => store.editOf(key)),
  output: state.output,
  destination,
  overwrite: fields.overwrite.checked,
});

const needsItsFolder = (pictures) => pictures.some(({ uploaded }) => uploaded);

/** Disable what the format cannot hold, and take the rest as the output's options. */
function readForm() {
  const format = fields.format.value;
  const onDisk = chosenPictures().some(({ uploaded }) => !uploaded);
  const places = [["beside", "Beside the original"], ["subfolder", `In the subfolder “${choices.subfolder}”`]];
  offer(fields.destination, [...(onDisk ? places : []), ["download", "As a download"]], destination);
  fields.overwrite.disabled = fields.destination.value === "download";
  fields.depth.disabled = choices.depths[format].length < 2;
  if (fields.depth.disabled) fields.depth.value = 8;
  fields.quality.disabled = LOSSLESS.includes(format);
  fields.gain_map.disabled = format !== "jpg";
  for (const box of [fields.gain_map, fields.overwrite]) box.checked &&= !box.disabled;
  fields.headroom.disabled = !fields.gain_map.checked;
  if (!form.checkValidity()) return;
  store.setOutput({
    format,
    depth: Number(fields.depth.value),
    quality: fields.quality.disabled ? choices.output.quality : fields.quality.valueAsNumber,
    size: fields.size.valueAsNumber || null,
    strip_metadata: fields.strip_metadata.checked,
    gain_map: fields.gain_map.checked ? fields.headroom.valueAsNumber : null,
  });
  showCommand();
}

let latest;
async function showCommand() {
  const request = (latest = requestFor(chosenPictures()));
  const answer = await call("POST", "command", request).catch((error) => error);
  if (request !== latest) return;
  $("command").classList.toggle("fault", answer instanceof Error);
  // An option must not break at its hyphens.
  const parts = (answer.message ?? answer).split(/(?<= )(--?[a-z][a-z-]{0,20})/);
  $("command").textContent = "";
  parts.forEach((part, index) => $("command").append(index % 2 ? make("span", {}, part) : part));
  $("command-note").textContent = needsItsFolder(chosenPictures()) ? UPLOAD_NOTE : "";
}

export function openExport() {
  const scopes = [["current", store.currentPicture().name]];
  if (state.marked.size > 1) scopes.push(["marked", `The ${state.marked.size} marked pictures`]);
  if (state.pictures.length > 1) scopes.push(["all", `All ${state.pictures.length} pictures`]);
  offer(fields.scope, scopes, state.marked.size > 1 ? "marked" : "current");
  const { output } = state;
  for (const name of ["format", "depth", "quality", "size"]) fields[name].value = output[name] ?? "";
  fields.strip_metadata.checked = output.strip_metadata;
  fields.gain_map.checked = output.gain_map !== null;
  fields.headroom.value = output.gain_map ?? fields.headroom.defaultValue;
  $("command").textContent = "";
  readForm();
  dialog.showModal();
}

async function copy(pictures) {
  const command = call("POST", "command", requestFor(pictures));
  // Safari allows a write only within the click, so the clipboard gets the promise of the text.
  const text = command.then((line) => new Blob([line], { type: "text/plain" }));
  const written = navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
  const [made, copied] = await Promise.allSettled([text, written]);
  if (made.reason) throw made.reason;
  if (copied.reason) throw new Error("The browser refused the clipboard. Select the command under Export instead.");
}

export async function copyCommand() {
  const pictures = [store.currentPicture()];
  await copy(pictures);
  notify(needsItsFolder(pictures) ? `Command copied. ${UPLOAD_NOTE}` : "Command copied.");
}

async function run(request) {
  const report = await tracked(new Lane(`export${++exports}`), "export", request);
  const outcomes = report?.outcomes ?? [];
  if (report?.download) make("a", { href: `api/downloads/${report.download}`, download: "" }).click();
  const having = (status) => outcomes.filter((outcome) => outcome.status === status);
  const named = (some) => (some.length === 1 ? some[0].name : counted(some.length, "picture"));

  const verbs = { saved: "Saved", downloaded: "Downloaded", unchanged: "Already up to date:" };
  const lines = Object.entries(verbs)
    .filter(([status]) => having(status).length)
    .map(([status, verb]) => `${verb} ${named(having(status))}.`);
  if (outcomes.length < request.edits.length) lines.unshift("Export cancelled.");
  if (lines.length) notify(lines.join(" "));
  if (having("failed").length) notify(having("failed").map(({ problem }) => problem).join("\n"), { fault: true });

  const outdated = having("outdated");
  if (!outdated.length) return;
  const edits = request.edits.filter((edit) => outdated.some(({ picture }) => picture === edit.picture));
  const actions = { Replace: () => run({ ...request, edits, overwrite: true }).catch(complain) };
  notify(`Not saved, since an earlier export is there: ${named(outdated)}.`, { fault: true, actions });
}

[fields.headroom.min, fields.headroom.max] = choices.headroom;
form.oninput = ({ target }) => {
  if (target === fields.destination) destination = target.value;
  readForm();
};
form.onsubmit = (event) => {
  event.preventDefault();
  dialog.close();
  run(requestFor(chosenPictures())).catch(complain);
};
$("export-copy").onclick = () => {
  const say = (text) => ($("command-note").textContent = text);
  const pictures = chosenPictures();
  const copied = needsItsFolder(pictures) ? `Copied. ${UPLOAD_NOTE}` : "Copied.";
  copy(pictures).then(() => say(copied), (error) => say(error.message));
};
$("export").onclick = openExport;
$("copy").onclick = () => copyCommand().catch(complain);
