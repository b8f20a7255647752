//! The zip file that holds the parts of an office document.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Cursor, Write};

use encoding_rs_io::DecodeReaderBytesBuilder;
use toolbay_plugin::prelude::*;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::broken;
use crate::xml::Element;

/// Unpacked, of a part that is read row by row.
const LARGEST_PART: u64 = 1 << 30;
/// Unpacked, of one that is held whole.
const LARGEST_TREE: u64 = 128 << 20;

pub struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    changed: BTreeMap<String, String>,
}

/// How one part of a Microsoft Office file names another.
pub struct Relation {
    pub id: String,
    /// Such as `worksheet`.
    pub kind: String,
    pub part: String,
}

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self { zip: ZipArchive::new(Cursor::new(bytes)).map_err(broken)?, changed: BTreeMap::new() })
    }

    pub fn names(&self) -> Vec<String> {
        self.zip.file_names().map(str::to_owned).collect()
    }

    pub fn has(&self, part: &str) -> bool {
        self.zip.index_for_name(part).is_some()
    }

    pub fn stream(&mut self, part: &str) -> Result<impl BufRead> {
        self.stream_up_to(part, LARGEST_PART)
    }

    pub fn tree(&mut self, part: &str) -> Result<Element> {
        Element::parse(self.stream_up_to(part, LARGEST_TREE)?)
    }

    fn stream_up_to(&mut self, part: &str, limit: u64) -> Result<impl BufRead> {
        let file = self.zip.by_name(part).map_err(|error| broken(format!("{part}: {error}")))?;
        let size = file.size();
        ensure!(size <= limit, "its part {part} unpacks to more than the limit of {} MiB; split it", limit >> 20);
        let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(std::io::Read::take(file, size));
        Ok(BufReader::with_capacity(64 << 10, decoded))
    }

    /// The parts that `part` names, and that are there. The file's own are those of `""`.
    pub fn relations(&mut self, part: &str) -> Result<Vec<Relation>> {
        let (folder, name) = part.rsplit_once('/').unwrap_or(("", part));
        let list = resolve(folder, &format!("_rels/{name}.rels"));
        if !self.has(&list) {
            return Ok(Vec::new());
        }
        let mut relations = Vec::new();
        for relation in self.tree(&list)?.elements() {
            let get = |attribute| relation.get(attribute).unwrap_or_default();
            let kind = get("Type").rsplit('/').next().unwrap_or_default().to_owned();
            let part = resolve(folder, get("Target"));
            if self.has(&part) {
                relations.push(Relation { id: get("Id").to_owned(), kind, part });
            }
        }
        Ok(relations)
    }

    /// The part that holds the text, or that lists the sheets or slides.
    pub fn main_part(&mut self, usual: &str) -> Result<String> {
        let main = self.relations("")?.into_iter().find(|relation| relation.kind == "officeDocument");
        Ok(main.map_or_else(|| usual.to_owned(), |main| main.part))
    }

    pub fn replace(&mut self, part: &str, root: &Element) {
        let mut xml = String::new();
        root.write(&mut xml);
        self.changed.insert(part.to_owned(), xml);
    }

    /// The file, with the parts that were replaced.
    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        for index in 0..self.zip.len() {
            let file = self.zip.by_index_raw(index).map_err(broken)?;
            match self.changed.remove(file.name()) {
                Some(xml) => {
                    let unpacked = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
                    writer.start_file(file.name(), unpacked)?;
                    writer.write_all(xml.as_bytes())?;
                }
                None => writer.raw_copy_file(file).map_err(broken)?,
            }
        }
        Ok(writer.finish()?.into_inner())
    }

    /// A line that says how many pictures are left out, if there are any.
    pub fn note_on_pictures(&self) -> String {
        let is_picture =
            |name: &&str| !name.ends_with('/') && (name.contains("/media/") || name.starts_with("Pictures/"));
        match self.zip.file_names().filter(is_picture).count() {
            0 => String::new(),
            count => format!("[Pictures and other media are not read. The file has {count}.]\n\n"),
        }
    }
}

/// The part that `element` names by its `r:id`.
pub fn part_named_by<'r>(element: &Element, relations: &'r [Relation]) -> Option<&'r Relation> {
    let (_, id) = element.attributes.iter().find(|(name, _)| name.ends_with(":id"))?;
    relations.iter().find(|relation| relation.id == *id)
}

fn resolve(folder: &str, target: &str) -> String {
    let from = if target.starts_with('/') { "" } else { folder };
    let mut names = Vec::new();
    for name in from.split('/').chain(target.split('/')) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.join("/")
}
