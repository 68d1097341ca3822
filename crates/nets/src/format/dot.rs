//! Draws a net in Graphviz's language. Places in a target are red, moves dashed, and upper bounds end in a circle.

use crate::net::{Net, OMEGA, Target};

/// The net as a drawing for Graphviz.
pub fn write(net: &Net, targets: &[Target]) -> String {
    let escaped = |name: &str| {
        name.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
    };
    let mut colours = vec!["black"; net.places.len()];
    targets
        .iter()
        .flat_map(|t| t.at_least.iter().chain(&t.at_most))
        .for_each(|e| colours[e.0 as usize] = "red");
    let mut lines = vec![];
    for (place, (name, range)) in net.places.iter().zip(&net.initial).enumerate() {
        let tokens = match (range.least, range.most) {
            (_, 0) => String::new(),
            (least, OMEGA) => format!("\\n{least} or more"),
            (least, most) if least == most => format!("\\n{least}"),
            (least, most) => format!("\\n{least} to {most}"),
        };
        lines.push(format!("p{place} [label=\"{}{tokens}\", color={}]", escaped(name), colours[place]));
    }
    for (index, rule) in net.rules.iter().enumerate() {
        let weight = |n: u64| if n == 1 { String::new() } else { format!(" [label={n}]") };
        lines.push(format!("t{index} [shape=box, label=\"{}\"]", escaped(&rule.name)));
        lines.extend(rule.pre.iter().map(|&(place, n)| format!("p{place} -> t{index}{}", weight(n))));
        lines.extend(rule.post.iter().map(|&(place, n)| format!("t{index} -> p{place}{}", weight(n))));
        lines.extend(rule.debt.iter().map(|(place, n)| format!("p{place} -> t{index} [label=\"then {n}\"]")));
        let caps = rule.at_most.iter();
        lines.extend(
            caps.map(|(place, n)| format!("p{place} -> t{index} [arrowhead=odot, label=\"at most {n}\"]")),
        );
        for moved in &rule.moves {
            let (from, share) = (moved.from, if moved.choice { "some" } else { "all" });
            lines.push(format!("p{from} -> t{index} [style=dashed, label=all]"));
            let label = format!("{share} of {}", escaped(net.name(from)));
            lines.extend(
                moved.to.iter().map(|to| format!("t{index} -> p{to} [style=dashed, label=\"{label}\"]")),
            );
        }
    }
    format!("digraph net {{\n{}}}\n", lines.iter().map(|line| format!("  {line};\n")).collect::<String>())
}
