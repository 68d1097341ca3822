use std::fmt::Formatter;

mod leaf;

pub trait Shape: Clone {
    type Unit: PartialOrd;
    fn size(&self) -> u32;
    fn unit(&self, to: &mut Formatter) -> Self::Unit;
    fn twice(&self) -> u32 { self.size() * 2 } // yes Shape.twice
}
