// A paired device's page: the slots are filled, and then the page starts as it does anywhere.

import "./fill.js";
import "../main.js";
