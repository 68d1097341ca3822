//! XML elements that are read by taking parts out of them, so that whatever is left can be refused by name.

use std::borrow::Cow;

use quick_xml::Reader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};
use quod_report::{Diagnostic, FileId, Span};

use crate::format::shortened;

pub type Parsed<T> = Result<T, Diagnostic>;

const MAX_DEPTH: usize = 1000;
const MAX_ATTRIBUTES: usize = 1000;

pub struct Element<'a> {
    /// Without a namespace prefix.
    pub name: &'a str,
    /// The start tag.
    pub span: Span,
    pub attributes: Vec<(&'a str, Cow<'a, str>)>,
    pub children: Vec<Element<'a>>,
    pub text: String,
}

impl<'a> Element<'a> {
    pub fn error(&self, why: impl Into<String>) -> Diagnostic {
        Diagnostic::at(self.span, why)
    }

    pub fn attribute(&mut self, name: &str) -> Option<Cow<'a, str>> {
        let at = self.attributes.iter().position(|attribute| attribute.0 == name)?;
        Some(self.attributes.remove(at).1)
    }

    pub fn required(&mut self, name: &str) -> Parsed<Cow<'a, str>> {
        self.attribute(name).ok_or_else(|| self.error(format!("this element has no `{name}`")))
    }

    pub fn children(&mut self, names: &[&str]) -> Vec<Element<'a>> {
        self.children.extract_if(.., |child| names.contains(&child.name)).collect()
    }

    /// Refuses whatever has not been taken, unless it is an attribute or a child that `is_harmless`.
    pub fn finish(&self, is_harmless: impl Fn(&str) -> bool) -> Parsed<()> {
        if let Some((name, _)) = self.attributes.iter().find(|attribute| !is_harmless(attribute.0)) {
            let (name, parent) = (shortened(name), self.name);
            return Err(self
                .error(format!("quod does not know the attribute `{name}` of `{parent}`"))
                .hint(REMOVE));
        }
        if let Some(child) = self.children.iter().find(|child| !is_harmless(child.name)) {
            return Err(child.unknown_in(self.name));
        }
        match self.text.trim() {
            "" => Ok(()),
            text => {
                Err(self.error(format!("the text `{}` means nothing in `{}`", shortened(text), self.name)))
            }
        }
    }

    pub fn unknown_in(&self, parent: &str) -> Diagnostic {
        let name = shortened(self.name);
        self.error(format!("quod does not know the element `{name}` in `{parent}`")).hint(REMOVE)
    }
}

const REMOVE: &str = "check its spelling, or remove it if it does not change what the net can do";

/// Hands out one element at a time, so that a large net is never held as a tree.
pub struct Document<'a> {
    text: &'a str,
    file: FileId,
    reader: Reader<&'a [u8]>,
    depth: usize,
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str, file: FileId) -> Document<'a> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        Document { text, file, reader, depth: 0 }
    }

    /// Stands for the file itself, as the parent of its root.
    pub fn top(&self) -> Element<'a> {
        let span = Span::new(self.file, 0..0);
        Element { name: "the file", span, attributes: vec![], children: vec![], text: String::new() }
    }

    /// The start tag of the next child of `parent`, which is the innermost open element. Text goes to `parent`.
    pub fn next_child(&mut self, parent: &mut Element<'a>) -> Parsed<Option<Element<'a>>> {
        loop {
            let start = self.reader.buffer_position() as usize;
            let event = self.reader.read_event();
            let span = Span::new(self.file, start..self.reader.buffer_position() as usize);
            let at = |why: &str| Diagnostic::at(span, why);
            match event.map_err(|error| at(&format!("this is not well-formed XML: {error}")))? {
                Event::Start(_) if self.depth == MAX_DEPTH => {
                    return Err(at(&format!("elements may nest at most {MAX_DEPTH} deep")));
                }
                Event::Start(tag) => {
                    self.depth += 1;
                    return self.element(&tag, span).map(Some).map_err(|why| at(&why));
                }
                Event::End(_) => {
                    self.depth -= 1;
                    return Ok(None);
                }
                Event::Eof if self.depth == 0 => return Ok(None),
                Event::Eof => return Err(at("the file ends inside an element")),
                Event::Text(text) if parent.text.is_empty() && text.trim_ascii().is_empty() => {}
                Event::Text(text) => parent.text += self.slice(&text),
                Event::CData(text) => parent.text += self.slice(&text),
                Event::GeneralRef(name) => {
                    match (name.resolve_char_ref(), resolve_xml_entity(self.slice(&name))) {
                        (Ok(Some(character)), _) => parent.text.push(character),
                        (_, Some(text)) => parent.text += text,
                        _ => return Err(at("this entity is not defined")),
                    }
                }
                Event::DocType(text) if text.contains(&b'[') => {
                    return Err(at(
                        "declarations in a DOCTYPE are not supported, since they can add to any element",
                    ));
                }
                Event::DocType(_) | Event::Decl(_) | Event::PI(_) | Event::Comment(_) | Event::Empty(_) => {}
            }
        }
    }

    /// Reads the rest of the innermost open element.
    pub fn complete(&mut self, mut element: Element<'a>) -> Parsed<Element<'a>> {
        while let Some(child) = self.next_child(&mut element)? {
            let child = self.complete(child)?;
            element.children.push(child);
        }
        Ok(element)
    }

    fn element(&self, tag: &BytesStart, span: Span) -> Result<Element<'a>, String> {
        let mut attributes = vec![];
        for (index, attribute) in tag.attributes().enumerate() {
            let attribute = attribute.map_err(|error| format!("this is not well-formed XML: {error}"))?;
            let name = self.slice(attribute.key.0);
            if index == MAX_ATTRIBUTES {
                return Err(format!("an element may have at most {MAX_ATTRIBUTES} attributes"));
            }
            // These say where the grammar is, and in what language the text.
            if !matches!(name.split(':').next(), Some("xmlns" | "xsi" | "xml")) {
                let value = unescape(self.slice(&attribute.value)).map_err(|error| error.to_string())?;
                attributes.push((name, value));
            }
        }
        let name = self.slice(tag.local_name().as_ref());
        Ok(Element { name, span, attributes, children: vec![], text: String::new() })
    }

    /// The reader lends parts of the text as bytes, and for a shorter time than the text lives.
    fn slice(&self, part: &[u8]) -> &'a str {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        &self.text[start..start + part.len()]
    }
}
