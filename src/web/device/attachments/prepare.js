// Makes a chosen file fit to be sent. An image is drawn anew, which shrinks it and leaves its location data behind.

/** An image with a longer side can make a model refuse every later turn of the conversation. */
const MAX_SIDE = 2000;
/** Models take 5 MiB of base64, which is a third larger than the bytes. */
const MAX_IMAGE_BYTES = 3_500_000;
const MAX_FILE_BYTES = 20_000_000;
/** A photo may be larger than an upload, since it is shrunk first. */
const MAX_PHOTO_BYTES = 100_000_000;
const JPEG_QUALITY = 0.85;
/** In hexadecimal, these begin a JPEG, a TIFF or raw file, and a HEIF, AVIF or Canon raw file. */
const PHOTO_START = /^(ffd8ff|49492a00|4d4d002a|.{8}66747970(6865|6d696631|61766966|637278))/;
const TOO_LARGE = "It is larger than 20 MB.";

/** The message says why a file cannot be sent, so trying again would not help. */
export class UnfitFile extends Error {}

/** @param {File} file An SVG is text, and goes as a file. */
async function seemsToBeImage(file) {
  const start = [...new Uint8Array(await file.slice(0, 12).arrayBuffer())];
  const hasImageType = file.type.startsWith("image/") && file.type !== "image/svg+xml";
  return hasImageType || PHOTO_START.test(start.map((byte) => byte.toString(16).padStart(2, "0")).join(""));
}

/**
 * @param {ImageBitmap} bitmap
 * @param {"image/png" | "image/jpeg"} type
 * @returns {Promise<Blob>}
 */
async function encode(bitmap, type) {
  const scale = Math.min(1, MAX_SIDE / Math.max(bitmap.width, bitmap.height));
  const canvas = document.createElement("canvas");
  canvas.width = Math.max(1, Math.round(bitmap.width * scale));
  canvas.height = Math.max(1, Math.round(bitmap.height * scale));
  const context = canvas.getContext("2d");
  if (!context) throw new UnfitFile("The browser has no memory left to shrink it.");
  if (type === "image/jpeg") {
    // JPEG would turn what is transparent black.
    context.fillStyle = "white";
    context.fillRect(0, 0, canvas.width, canvas.height);
  }
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  const blob = await new Promise((resolve) => canvas.toBlob(resolve, type, JPEG_QUALITY));
  if (!blob) throw new UnfitFile("The browser could not shrink it.");
  return blob;
}

/** @type {(file: File, bitmap: ImageBitmap) => Promise<File>} A screenshot stays a PNG, which keeps its text sharp. */
async function redraw(file, bitmap) {
  const stem = file.name.replace(/\.[^.]*$/, "") || "image";
  if (file.type === "image/png" || file.type === "image/gif") {
    const png = await encode(bitmap, "image/png");
    if (png.size <= MAX_IMAGE_BYTES) return new File([png], `${stem}.png`, { type: png.type });
  }
  const jpeg = await encode(bitmap, "image/jpeg");
  return new File([jpeg], `${stem}.jpg`, { type: jpeg.type });
}

/** @type {(file: File) => Promise<{ file: File, isImage: boolean }>} */
export async function prepareFile(file) {
  if (file.size > MAX_PHOTO_BYTES) throw new UnfitFile(TOO_LARGE);
  const bitmap = await createImageBitmap(file).catch(() => null);
  if (bitmap) return { file: await redraw(file, bitmap).finally(() => bitmap.close()), isImage: true };
  if (await seemsToBeImage(file)) {
    throw new UnfitFile("This browser cannot read the image, so it cannot drop its location. Choose a JPEG or PNG.");
  }
  if (file.size > MAX_FILE_BYTES) throw new UnfitFile(TOO_LARGE);
  return { file, isImage: false };
}
