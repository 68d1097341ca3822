import java.io.File
import java.lang.reflect.InvocationTargetException
import java.net.URLClassLoader

import scala.tools.nsc.reporters.StoreReporter
import scala.tools.nsc.{Global, Settings}

// Compiles the programs in a folder together, and runs the given scripts on each. A script is calls such as `e0:2`,
// with commas between them.
object Oracle {
  // The `scala` command's own loader hides parts of the JDK that the compiler needs.
  def main(args: Array[String]): Unit =
    ClassLoader.getSystemClassLoader.loadClass("Oracle").getMethod("judge", args.getClass).invoke(null, args)

  def judge(args: Array[String]): Unit = {
    val classes = new File("classes")
    classes.mkdir()
    for (program <- compile(new File(args.head).listFiles.toList, classes); script <- args.tail)
      println(s"ran ${program.getName} ${run(classes, program.getName, script).mkString(" ")}")
  }

  // The programs that are valid. An error hides those of later phases, so it takes several tries.
  def compile(programs: List[File], classes: File): List[File] = {
    val (settings, reporter) = (new Settings, new StoreReporter)
    settings.processArgumentString(s"-usejavacp -encoding UTF-8 -nowarn -cp . -d $classes")
    val compiler = new Global(settings, reporter)
    try new compiler.Run().compile(programs.flatMap(_.listFiles).map(_.getPath))
    catch {
      // scalac crashes on a few valid programs, which halving finds and drops.
      case _: scala.reflect.internal.FatalError =>
        if (programs.size == 1) { println(s"invalid ${programs.head.getName} scalac crashed"); return Nil }
        return programs.grouped((programs.size + 1) / 2).flatMap(compile(_, classes)).toList
    }
    val errors = reporter.infos.filter(_.severity == reporter.ERROR).groupBy(_.pos.source.file.file.getParentFile)
    for ((program, found) <- errors) println(s"invalid ${program.getName} ${found.head.msg.takeWhile(_ != '\n')}")
    if (errors.isEmpty) programs else compile(programs.filterNot(errors.contains), classes)
  }

  // The results, up to the first call that throws. With a loader of its own, a script starts each object afresh.
  def run(classes: File, program: String, script: String): Seq[Any] = {
    val loader = new URLClassLoader(Array(classes.toURI.toURL), getClass.getClassLoader)
    val results = Seq.newBuilder[Any]
    try {
      for (Array(entry, input) <- script.split(',').map(_.split(':')))
        results += loader.loadClass(s"$program.Main").getMethod(entry, classOf[Int]).invoke(null, Int.box(input.toInt))
    } catch {
      case thrown: InvocationTargetException =>
        results += (thrown.getCause match {
          // Endless recursion, and bytecode that scalac got wrong, say nothing of the program's meaning.
          case _: StackOverflowError | _: VerifyError | _: ClassFormatError | _: IncompatibleClassChangeError => "broken"
          case _ => "fails"
        })
      case _: LinkageError => results += "broken"
    } finally loader.close()
    results.result()
  }
}
