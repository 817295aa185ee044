// Reads server-sent events. They are read with fetch, because EventSource cannot send a bearer.

/**
 * Gives the events that each chunk of bytes completes, which may be none.
 * @param {Response} response
 * @returns {AsyncGenerator<any[]>}
 */
export async function* eventBatches({ body }) {
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (;;) {
    const { done, value } = await reader.read();
    if (done) return;
    const lines = value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    yield lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice("data:".length)));
  }
}
