import { watchControls } from "./controls.js";
import { watchForms } from "./forms.js";
import { watchSelection } from "./keep.js";
import { followLog } from "./live.js";
import { refreshPage } from "./page.js";
import { preparePairing } from "./pairing.js";
import { formatTimes } from "./times.js";

formatTimes(document);
setInterval(() => formatTimes(document), 30_000);
// For progress that is not in the log.
setInterval(() => document.querySelector("[data-polls]") && refreshPage(), 1000);
watchControls();
watchForms();
watchSelection();
if (document.body.dataset.seq) followLog();
if (document.forms.pair) preparePairing(document.forms.pair);
