// Says what kind of device this is, as far as the browser tells.

const { userAgent, maxTouchPoints } = navigator;
/** An iPad calls itself a Mac. */
const isIpad = /iPad/.test(userAgent) || (/Macintosh/.test(userAgent) && maxTouchPoints > 1);
const isApple = isIpad || /iPhone/.test(userAgent);
const SYSTEMS = { iPhone: "iPhone", Android: "Android", CrOS: "Chromebook", Macintosh: "Mac", Windows: "Windows" };
const BROWSERS = { Edg: "Edge", Firefox: "Firefox", FxiOS: "Firefox", CriOS: "Chrome", Chrome: "Chrome" };
const isInstalled = matchMedia("(display-mode: standalone)").matches;

/** On an iPhone or iPad only an app on the Home Screen gets pushes, and it shares no storage with Safari. */
export const needsInstalling = isApple && !isInstalled;

/** @param {Record<string, string>} names */
const findInUserAgent = (names) => Object.entries(names).find(([mark]) => userAgent.includes(mark))?.[1];

export function suggestedName() {
  const system = isIpad ? "iPad" : (findInUserAgent(SYSTEMS) ?? "Linux");
  return isInstalled ? system : `${findInUserAgent(BROWSERS) ?? "Safari"} on ${system}`;
}
