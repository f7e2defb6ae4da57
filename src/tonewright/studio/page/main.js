// Each module wires up its own part of the page.

import "./exporting.js";
import "./filmstrip.js";
import "./keys.js";
import "./opening.js";
import "./panel.js";
import "./viewer.js";
import { counted } from "./dom.js";
import { complain, notify } from "./messages.js";
import { refresh, state } from "./state.js";

for (const button of document.querySelectorAll("[data-close]")) {
  button.onclick = () => button.closest("dialog").close();
}
// Coming back from a renderer or a file manager shows what changed in the folder.
addEventListener("focus", () => refresh().catch(complain));

await refresh().catch(complain);
document.body.classList.remove("starting");
if (state.folder && !state.pictures.length) notify(`${state.folder}: the folder holds no images`, { fault: true });
if (state.linksLeftOut) notify(`Left out ${counted(state.linksLeftOut, "link")} to files outside the folder.`);
