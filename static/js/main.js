/** Every page's script. Each module listens on the document, so markup that arrives later needs no setting up. */

import "./copy.js";
import "./dialogs.js";
import "./drafts.js";
import "./keyboard.js";
import "./live.js";
import "./menus.js";
import "./pairs.js";
import "./refusals.js";
import "./requests.js";
import "./rows.js";
import "./tabs.js";
import "./theme.js";
import "./times.js";
import "./toasts.js";
