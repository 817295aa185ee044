// The readers' entry point. A paired device starts at device/main.js instead.

import { startApp } from "./app.js";
import { Conversation } from "./conversation/conversation.js";
import { RequestsTab } from "./conversation/requests-tab.js";
import { OnDemand } from "./core/on-demand.js";
import { isWaiting } from "./core/rows.js";
import { Attention } from "./list/attention.js";
import { Filters } from "./list/filters.js";
import { List } from "./list/list.js";
import { Notifier } from "./list/notifier.js";
import { Search } from "./search/search.js";
import { SignIn } from "./sign-in/sign-in.js";
import { takeTokenFromLink, TOKEN } from "./sign-in/token.js";
import { RowItem } from "./ui/row.js";

const notifier = new Notifier();

startApp({
  credentialName: TOKEN,
  handleLink: takeTokenFromLink,
  components: [
    new SignIn(),
    notifier,
    new Attention((row) => notifier.notify(row)),
    new Filters(),
    new List({
      createItem: () => new RowItem(),
      needsUser: isWaiting,
      arrange: (rows) => rows.map((row) => ({ row, depth: 0 })),
    }),
    new Search(() => new RowItem()),
    new Conversation({
      placeholder: "Choose a conversation to read it. Nothing on this page can change an agent.",
      createRequestsTab: () => new RequestsTab(),
      changesCode: new OnDemand(() => import("./changes/changes-tab.js"), "changes/changes.css"),
    }),
  ],
});
