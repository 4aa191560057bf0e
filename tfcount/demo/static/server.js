// Talks to `tfcount demo`, and finds the files in a drop.

const MAX_FILE_BYTES = 500e6;
const MOST_KEPT_ALIVE = 10000; // A browser refuses to keep a long request alive through a reload.

/** Resolves to the answer's JSON, or to null if there is no news. Rejects with a message for people. */
export async function request(method, path, content) {
  const body = content instanceof Blob ? content : JSON.stringify(content);
  let response;
  try {
    response = await fetch(path, { method, body, keepalive: body?.length < MOST_KEPT_ALIVE });
  } catch {
    throw new Error("tfcount does not answer. Start `tfcount demo` again: your earlier work is kept.");
  }
  if (response.status === 204) return null;
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

export async function upload(name, file) {
  if (file.size > MAX_FILE_BYTES) throw new Error(`${name}: larger than the limit of ${MAX_FILE_BYTES / 1e6} MB.`);
  return (await request("POST", `/photographs?${new URLSearchParams({ name })}`, file)).id;
}

/** Returns [name, file] pairs, without hidden ones. The names start below a folder that is dropped alone. */
export async function droppedFiles(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.length) return [...transfer.files].map((file) => [file.name, file]);
  const found = [];
  const top = entries.length === 1 && entries[0].isDirectory ? entries[0].fullPath : "";
  for (const entry of entries) {
    if (entry.name.startsWith(".")) continue;
    if (entry.isFile) {
      found.push([entry.fullPath.slice(top.length + 1), await new Promise((...ends) => entry.file(...ends))]);
      continue;
    }
    const reader = entry.createReader();
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) entries.push(...some);
  }
  return found;
}
