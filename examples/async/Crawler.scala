import quod.lang._
import quod.tasks._

// A crawler follows links to any depth. It posts a fetch for each page, and then closes its connection.
object Crawler {
  var open = true

  def fetch(): Unit = assert(open)

  def close(): Unit = open = false

  def crawl(): Unit = {
    async(fetch())
    while (nondet()) crawl()
  }

  def main(): Unit = {
    crawl()
    async(close())
  }
}
