// Two threads move money between two accounts, each locking the source and then the target.
import quod.tasks._

object Transfer {
  val checking = new Lock
  val savings = new Lock

  def move(from: Lock, to: Lock): Unit = {
    from.acquire()
    to.acquire()
    to.release()
    from.release()
  }

  def main(): Unit = {
    async(move(checking, savings), new Buffer)
    async(move(savings, checking), new Buffer)
  }
}
