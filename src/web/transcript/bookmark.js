// Remembers the entry that is being read across a reload, which a phone may do to any tab in the background.

const KEY = "spyglass.bookmark";

/**
 * @param {string} conversation
 * @param {string | undefined} entry This is undefined if the reader is at the end.
 */
export function saveBookmark(conversation, entry) {
  try {
    sessionStorage.setItem(KEY, JSON.stringify({ conversation, entry }));
  } catch {
    // A browser that refuses storage opens at the end.
  }
}

/**
 * @param {string} conversation
 * @returns {string | undefined}
 */
export function takeBookmark(conversation) {
  try {
    const bookmark = JSON.parse(sessionStorage.getItem(KEY) ?? "{}");
    sessionStorage.removeItem(KEY);
    return bookmark.conversation === conversation ? bookmark.entry : undefined;
  } catch {
    return undefined;
  }
}
