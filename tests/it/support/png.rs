//! Making PNG files, without compression, so that a file's size follows from its width and height.

/// A grey gradient, which an agent can compress well. It takes one byte a pixel.
pub fn gradient(width: u32, height: u32) -> Vec<u8> {
    encode(width, height, 0, (0..height).map(|y| vec![(y / 10) as u8; width as usize]))
}

/// Coloured noise, which no agent can compress without loss. It takes three bytes a pixel.
pub fn noise(width: u32, height: u32) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    encode(width, height, 2, (0..height).map(|_| (0..width * 3).map(|_| random.u8(..)).collect()))
}

fn encode(width: u32, height: u32, colour_type: u8, rows: impl Iterator<Item = Vec<u8>>) -> Vec<u8> {
    let filtered: Vec<u8> = rows.flat_map(|row| [vec![0], row].concat()).collect();
    let header = [&width.to_be_bytes()[..], &height.to_be_bytes(), &[8, colour_type, 0, 0, 0]].concat();
    let chunks = [chunk(b"IHDR", &header), chunk(b"IDAT", &stored_zlib(&filtered)), chunk(b"IEND", &[])];
    [b"\x89PNG\r\n\x1a\n".to_vec(), chunks.concat()].concat()
}

fn stored_zlib(data: &[u8]) -> Vec<u8> {
    let mut stream = vec![0x78, 0x01];
    let mut blocks = data.chunks(0xffff).peekable();
    while let Some(block) = blocks.next() {
        let length = block.len() as u16;
        stream.push(blocks.peek().is_none().into());
        stream.extend([length.to_le_bytes(), (!length).to_le_bytes()].concat());
        stream.extend(block);
    }
    let add = |(low, high): (u32, u32), byte: &u8| {
        let low = (low + u32::from(*byte)) % 65521;
        (low, (high + low) % 65521)
    };
    let (low, high) = data.iter().fold((1, 0), add);
    stream.extend((high << 16 | low).to_be_bytes());
    stream
}

fn chunk(kind: &[u8], data: &[u8]) -> Vec<u8> {
    let shift = |crc: u32, _| if crc & 1 == 1 { 0xedb8_8320 ^ (crc >> 1) } else { crc >> 1 };
    let table: Vec<u32> = (0..256).map(|byte| (0..8).fold(byte, shift)).collect();
    let body = [kind, data].concat();
    let crc = !body.iter().fold(!0, |crc: u32, byte| table[usize::from(crc as u8 ^ byte)] ^ (crc >> 8));
    [&(data.len() as u32).to_be_bytes()[..], &body, &crc.to_be_bytes()].concat()
}
