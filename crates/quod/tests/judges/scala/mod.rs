//! Generated Scala, against scalac and the JVM.
