// A paired device's entry point. It passes the components that act to the screens that it shares with readers.

import { startApp } from "../app.js";
import { Conversation } from "../conversation/conversation.js";
import { connection } from "../core/connection.js";
import { OnDemand } from "../core/on-demand.js";
import { linkParams, replaceRoute } from "../core/route.js";
import { isWaiting } from "../core/rows.js";
import { onSavedByOtherTab } from "../core/storage.js";
import { subscribe } from "../core/store.js";
import { Attention } from "../list/attention.js";
import { Filters } from "../list/filters.js";
import { List } from "../list/list.js";
import { Search } from "../search/search.js";
import { RowItem } from "../ui/row.js";
import { Footer } from "./conversation/footer.js";
import { KeyPad } from "./conversation/key-pad.js";
import { ConversationMenu } from "./conversation/menu.js";
import { trackActs } from "./core/acts.js";
import { DEVICE_KEY } from "./core/api.js";
import { followClears } from "./core/clears.js";
import { forgetOutdatedNotes } from "./core/notes.js";
import { trackNotifications } from "./core/notifications.js";
import { trackPresence } from "./core/presence.js";
import { trackSubscription } from "./core/push.js";
import { updateTrackedRequests } from "./core/requests.js";
import { state } from "./core/store.js";
import { describeManaged, DeviceRowItem } from "./list/item.js";
import { LeftDrafts } from "./list/left-drafts.js";
import { Notices } from "./list/notices.js";
import { arrangeRows } from "./list/order.js";
import { Toolbar } from "./list/toolbar.js";
import { eraseIfUnpaired } from "./pairing/key.js";
import { Pairing } from "./pairing/pairing.js";
import { chooseTabForRequest } from "./requests/navigation.js";
import { DeviceRequestsTab } from "./requests/requests-tab.js";
import { Settings } from "./settings/settings.js";
import { StartAgent } from "./start/start.js";
import { tapGuard } from "./ui/tap-guard.js";

const settings = new Settings();
const startAgent = new StartAgent();
const conversation = new Conversation({
  placeholder: "Choose a conversation.",
  createRequestsTab: () => new DeviceRequestsTab(),
  changesCode: new OnDemand(() => import("./review/review-tab.js"), "changes/changes.css", "device/review/review.css"),
});

/** Takes what a pairing link or a notification put in the address. Neither sends anything by itself. */
function handleLink() {
  const params = linkParams();
  state.pairing.linkedCode = params.get("pair") ?? state.pairing.linkedCode;
  state.linkedRequestId = params.get("request") ?? state.linkedRequestId;
  if (params.has("settings")) settings.open();
  if (["pair", "request", "settings", "token"].some((name) => params.has(name))) replaceRoute({});
}

trackActs();
trackPresence();
trackSubscription();
trackNotifications();
onSavedByOtherTab(DEVICE_KEY, () => connection.open());
// These subscribe before the components do, so that each render sees what they have changed.
subscribe(eraseIfUnpaired);
subscribe(updateTrackedRequests);
subscribe(forgetOutdatedNotes);
subscribe(followClears);
subscribe(chooseTabForRequest);
subscribe(() => tapGuard.poll());

startApp({
  credentialName: DEVICE_KEY,
  handleLink,
  components: [
    new Pairing(),
    new Attention(),
    new Toolbar({ openStart: () => startAgent.open(), openSettings: () => settings.open() }),
    new Notices(() => settings.open()),
    new LeftDrafts(),
    new Filters(),
    new List({
      createItem: () => new DeviceRowItem(),
      // A row stays on top for as long as it has a card, even if that only says that its request was settled.
      needsUser: (row) => isWaiting(row) || state.trackedRequests.has(row.id),
      arrange: arrangeRows,
    }),
    new Search(() => new RowItem(describeManaged)),
    conversation,
    new KeyPad(),
    new ConversationMenu(),
    new Footer(() => conversation.panel.scrollToEnd()),
    settings,
    startAgent,
  ],
});
