// Each module wires up its own part of the page.

import "./export-dialog.js";
import "./filmstrip.js";
import "./folders.js";
import "./keys.js";
import "./opening.js";
import "./panel.js";
import "./viewer.js";
import { followExports } from "./exporting.js";
import { changeAll } from "./history.js";
import { askAboutDoubts, refresh, watch } from "./library.js";
import { complain } from "./messages.js";

for (const button of document.querySelectorAll("[data-close]")) {
  button.onclick = () => button.closest("dialog").close();
}

askAboutDoubts(changeAll);
await refresh().catch(complain);
document.body.classList.remove("starting");
watch(followExports);
