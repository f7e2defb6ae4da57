// The export dialog, and the command that does the same.

import { call } from "./api.js";
import { $, make, offer, picked } from "./dom.js";
import { editOf } from "./edits.js";
import { startExport } from "./exporting.js";
import { field, parse } from "./fields.js";
import { complain, notify } from "./messages.js";
import { announce, choices, currentPicture, markedPictures, remembered, state } from "./state.js";

const LOSSLESS = ["png", "tif"];
const UPLOAD_NOTE = "A browser does not tell where a dropped file lies, so run this in its folder.";
const TEXTS = ["name", "size", "max_bytes", "copyright"];
const SWITCHES = ["strip_metadata", "strip_location"];
const HEADROOM = { title: "Headroom", kind: "number", limits: choices.headroom, default: "auto" };

const [dialog, form] = [$("export-dialog"), $("export-form")];
const fields = form.elements;
/** Where the last export went, and its shape. Like `state.output`, Cancel leaves it as it was. */
let placing = remembered("placing", () => placing) ?? { destination: "beside", folder: "", shape: null };
/** The options from before the dialog opened, while the preview follows the form. */
let outputBefore = null;
let destination;

// Options that the form does not lay out get the controls that their declarations suggest.
const further = {};
const showFurther = Object.keys(choices.output)
  .filter((name) => !fields[name])
  .map((name) => {
    const { element, show } = field(name, choices.options[name], (value) => {
      show((further[name] = value));
      showCommand();
    });
    $("further-output").append(element);
    return () => show((further[name] = state.output[name]));
  });

function chosenPictures() {
  const lists = { current: [currentPicture()], marked: markedPictures(), all: state.pictures };
  return lists[fields.scope.value];
}

const needsItsFolder = (pictures) => pictures.some(({ uploaded }) => uploaded);
const editsOf = (pictures) => pictures.map(({ key }) => editOf(key));

/** Disable what the format cannot hold. */
function constrain() {
  const format = fields.format.value;
  const onDisk = chosenPictures().some(({ uploaded }) => !uploaded);
  const places = [["beside", "Beside the original"], ["subfolder", `In the subfolder “${choices.subfolder}”`]];
  offer(fields.destination, [...(onDisk ? places : []), ["folder", "In a folder…"], ["download", "As a download"]], destination);
  $("folder-row").hidden = fields.destination.value !== "folder";
  fields.overwrite.disabled = fields.destination.value === "download";
  fields.depth.disabled = choices.depths[format].length < 2;
  if (fields.depth.disabled) fields.depth.value = 8;
  fields.quality.disabled = fields.max_bytes.disabled = LOSSLESS.includes(format);
  fields.gain_map.disabled = format !== "jpg";
  for (const box of [fields.gain_map, fields.overwrite]) box.checked &&= !box.disabled;
  fields.headroom.disabled = !fields.gain_map.checked;
}

/** Throws if a field holds no number. */
function formRequest() {
  const typed = (name, option = choices.options[name]) => parse(option, fields[name].disabled ? "" : fields[name].value);
  const output = {
    ...choices.output,
    ...further,
    format: fields.format.value,
    depth: Number(fields.depth.value),
    quality: typed("quality"),
    ...Object.fromEntries(TEXTS.map((name) => [name, typed(name)])),
    ...Object.fromEntries(SWITCHES.map((name) => [name, fields[name].checked])),
    gain_map: fields.gain_map.checked ? typed("headroom", HEADROOM) : null,
  };
  const place = { destination, folder: fields.folder.value, shape: fields.shape.value || null };
  return { edits: editsOf(chosenPictures()), output, ...place, overwrite: fields.overwrite.checked };
}

let latest;

/** The server's answer also shows that the options are valid. Gives the request if they are. */
async function showCommand() {
  const ticket = (latest = {});
  let request, text;
  try {
    request = formRequest();
    text = await call("POST", "command", request);
  } catch (error) {
    [request, text] = [null, error.message];
  }
  if (ticket !== latest) return request;
  if (request && dialog.open) announce({ output: request.output });
  $("command").classList.toggle("fault", !request);
  // An option must not break at its hyphens.
  const parts = text.split(/(?<= )(--?[a-z][a-z-]{0,20})/);
  $("command").textContent = "";
  parts.forEach((part, index) => $("command").append(index % 2 ? make("span", {}, part) : part));
  $("command-note").textContent = needsItsFolder(chosenPictures()) ? UPLOAD_NOTE : "";
  return request;
}

export function openExport() {
  announce({ tool: null });
  const scopes = [["current", currentPicture().name]];
  if (state.marked.size > 1) scopes.push(["marked", `The ${state.marked.size} marked pictures`]);
  if (state.pictures.length > 1) scopes.push(["all", `All ${state.pictures.length} pictures`]);
  offer(fields.scope, scopes, state.marked.size > 1 ? "marked" : "current");
  const { output } = state;
  [outputBefore, destination] = [output, placing.destination];
  for (const name of ["format", "depth", "quality", ...TEXTS]) fields[name].value = output[name] ?? "";
  for (const name of SWITCHES) fields[name].checked = output[name];
  for (const name of ["folder", "shape"]) fields[name].value = placing[name] ?? "";
  fields.gain_map.checked = output.gain_map !== null;
  fields.headroom.value = typeof output.gain_map === "number" ? output.gain_map : "";
  // Leave to replace files holds for one export.
  fields.overwrite.checked = false;
  for (const show of showFurther) show();
  $("command").textContent = "";
  constrain();
  showCommand();
  dialog.showModal();
}

async function copy(request) {
  // Safari allows a write only within the click, so the clipboard gets the promise of the text.
  const text = call("POST", "command", request).then((line) => new Blob([line], { type: "text/plain" }));
  const written = navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
  const [made, copied] = await Promise.allSettled([text, written]);
  if (made.reason) throw made.reason;
  if (copied.reason) throw new Error("The browser refused the clipboard. Select the command under Export instead.");
}

export async function copyCommand() {
  const pictures = [currentPicture()];
  await copy({ edits: editsOf(pictures), output: state.output, ...placing });
  notify(needsItsFolder(pictures) ? `Command copied. ${UPLOAD_NOTE}` : "Command copied.");
}

fields.shape.append(...[...$("crop-shape").options].filter(({ text }) => text.includes(":")).map(({ text }) => new Option(text)));
form.oninput = ({ target }) => {
  if (target === fields.destination) destination = target.value;
  constrain();
  showCommand();
};
form.onsubmit = async (event) => {
  event.preventDefault();
  const request = await showCommand();
  // A second click finds the dialog closed.
  if (!request || !dialog.open) return;
  [outputBefore, placing] = [request.output, picked(request, Object.keys(placing))];
  dialog.close();
  announce({ output: outputBefore });
  startExport(request);
};
dialog.onclose = () => dialog.open || announce({ output: outputBefore });
$("export-copy").onclick = async () => {
  const say = (text) => ($("command-note").textContent = text);
  try {
    await copy(formRequest());
    say(needsItsFolder(chosenPictures()) ? `Copied. ${UPLOAD_NOTE}` : "Copied.");
  } catch (error) {
    say(error.message);
  }
};
$("export").onclick = openExport;
$("copy").onclick = () => copyCommand().catch(complain);
