// A claim's page.
import { find } from "../dom.js";
import { startAnswering } from "./answer.js";
import { Viewer } from "./viewer.js";

const viewer = document.getElementById("viewer") && new Viewer();
if (viewer && document.getElementById("answer")) startAnswering(find("#answer", HTMLFormElement), viewer);
