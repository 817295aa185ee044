// A paired device's page: the slots are filled, and then the page starts as it does anywhere.

import "./list/item.js";
import "../main.js";
