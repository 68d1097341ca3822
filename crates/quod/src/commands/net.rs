//! `quod net`: coverability and boundedness of Petri nets.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use quod_driver::request::{Analysis, Net, NetAction, NetProperty as Property};

#[derive(clap::Args)]
pub struct Args {
    /// Nets (mist's .spec, BFC's .tts, or a P/T net in .pnml), or folders of them
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Bad markings, in place of the file's: 'p >= 2, q >= 1'; for .tts, 's|a,b' or a .prop file. Repeat for more
    #[arg(long, value_name = "MARKING")]
    target: Vec<String>,
    /// Initial values, in place of the file's: 'p = 1, q >= 0'; for .tts, 's|a,b/c' [default for .tts: 0/0]
    #[arg(long, value_name = "MARKING")]
    init: Option<String>,
    /// The property to decide
    #[arg(long, value_name = "PROPERTY", default_value = "safety", value_parser = property())]
    check: Property,
    /// Save the evidence for the verdict
    #[arg(long, value_name = "FILE")]
    certificate: Option<PathBuf>,
    /// Check saved evidence, with no search
    #[arg(long, value_name = "FILE", conflicts_with = "certificate")]
    verify: Option<PathBuf>,
    /// Convert the net to .spec, .pnml or .dot, and decide nothing
    #[arg(long, value_name = "FILE", conflicts_with_all = ["certificate", "verify", "check"])]
    emit_net: Option<PathBuf>,
}

fn property() -> impl TypedValueParser<Value = Property> {
    PossibleValuesParser::new(Property::ALL.map(Property::name))
        .map(|name| Property::ALL.into_iter().find(|property| property.name() == name).unwrap_or_default())
}

impl Args {
    /// `brief` if the findings' JSON fields will not be shown.
    pub fn analysis(&self, brief: bool) -> Analysis {
        let action = match (self.certificate.clone(), self.verify.clone(), self.emit_net.clone()) {
            (Some(path), ..) => NetAction::Certify(path),
            (_, Some(path), _) => NetAction::Verify(path),
            (.., Some(path)) => NetAction::Convert(path),
            _ => NetAction::Decide,
        };
        let (targets, initial) = (self.target.clone(), self.init.clone());
        Analysis::Net(Net { property: self.check, targets, initial, brief, action })
    }
}
